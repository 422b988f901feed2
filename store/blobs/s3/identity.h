// The keys for S3: from the config, else from AWS's usual variables, else those of a role, which
// are renewed before they expire.
#pragma once

#include "base/async/sync.h"
#include "base/error.h"
#include "schemas/config.pb.h"
#include "store/blobs/s3/roles.h"

namespace bulkhead::s3 {

class Identity {
 public:
  Identity(const Config::S3& config, const std::string& region, Environment environment);

  // Having none is an error only here, and no service is asked before, because a gateway needs
  // none.
  Task<Credentials> Current();
  // S3 has refused the keys. Returns whether Current will ask for others.
  bool NoteRefusal();
  // Which keys these are, for a message.
  const std::string& origin() const { return origin_; }

 private:
  bool expiring_within(Duration span) const { return keys_.expires_at < WallNow() + span; }
  bool due() const;
  Task<> Renew();

  ExpiringKeys keys_;
  std::string origin_;
  std::unique_ptr<Role> role_;  // None if the keys are fixed.
  Semaphore renewing_{1};
  uint64_t renewals_ = 0;
  std::optional<Error> failure_;  // Of the last renewal.
  bool refused_ = false;
  Time next_early_renewal_;
};

}  // namespace bulkhead::s3
