// The services that hand out an IAM role's keys, found by the variables that AWS's SDKs read.
#pragma once

#include <memory>

#include "base/async/task.h"
#include "base/io/process.h"
#include "store/blobs/s3/signature.h"

namespace bulkhead::s3 {

struct ExpiringKeys {
  Credentials credentials;
  WallTime expires_at;
};

class Role {
 public:
  virtual ~Role() = default;

  virtual std::string name() const = 0;
  // An outage is a transient error, and anything else kInternal. No message has a key or a token.
  virtual Task<ExpiringKeys> Fetch() = 0;
};

// The first there is of a role for a web identity, the container's role, and the instance's, which
// is presumed unless it is disabled. It contacts nothing.
std::unique_ptr<Role> FindRole(Environment environment, const std::string& region,
                               const Path& more_authorities);

// Throws the ways to get some, and why the last of them is closed.
[[noreturn]] void FailWithoutKeys(std::string_view why_no_instance_role);

}  // namespace bulkhead::s3
