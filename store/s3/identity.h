// Where the keys for S3 come from: the config, else AWS's usual variables, else a role that is
// assumed with a token from Kubernetes. No metadata service is ever asked.
#pragma once

#include "base/async/sync.h"
#include "base/io/process.h"
#include "schemas/config.pb.h"
#include "store/s3/service.h"
#include "store/s3/signature.h"

namespace bulkhead::s3 {

class Identity {
 public:
  Identity(const Config::S3& config, Environment environment);

  // Having none is an error only here, because a gateway needs none.
  Task<Credentials> Current();

 private:
  Task<> AssumeRole();

  Credentials credentials_;
  std::string role_;
  Path token_file_;
  std::optional<Service> sts_;
  WallTime expires_at_;
  Time next_try_;
  Semaphore renewing_{1};
};

}  // namespace bulkhead::s3
