#include "store/blobs/s3/identity.h"

#include "base/async/combinators.h"
#include "base/text/text.h"

namespace bulkhead::s3 {
namespace {

// A key that was put in a Secret by `echo` ends in a line feed.
Credentials Trimmed(std::string_view access, std::string_view secret, std::string_view token) {
  return {std::string(Trim(access)), std::string(Trim(secret)), std::string(Trim(token))};
}

}  // namespace

Identity::Identity(const Config::S3& config, const std::string& region, Environment environment) {
  if (!config.access_key().empty()) {
    keys_.credentials = Trimmed(config.access_key(), config.secret_key(), config.session_token());
    origin_ = "s3.access_key and s3.secret_key";
  } else if (const std::string& access = environment["AWS_ACCESS_KEY_ID"]; !access.empty()) {
    keys_.credentials =
        Trimmed(access, environment["AWS_SECRET_ACCESS_KEY"], environment["AWS_SESSION_TOKEN"]);
    origin_ = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  } else {
    role_ = FindRole(std::move(environment), region, config.tls_ca());
    if (role_) origin_ = "the keys of " + role_->name();
  }
}

Task<Credentials> Identity::Current() {
  if (role_ && due()) co_await Renew();
  if (failure_ && expiring_within(1min)) throw Error(*failure_);  // Until then the old ones serve.
  if (keys_.credentials.access_key.empty()) FailWithoutKeys("AWS_EC2_METADATA_DISABLED is set");
  if (keys_.credentials.secret_key.empty()) {
    Fail(Code::kInternal, "there is no secret key for S3; set both {}", origin_);
  }
  co_return keys_.credentials;
}

bool Identity::NoteRefusal() {
  refused_ = true;
  return role_ && due();
}

bool Identity::due() const {
  return expiring_within(1min) ||
         ((refused_ || expiring_within(10min)) && Now() >= next_early_renewal_);
}

Task<> Identity::Renew() {
  const uint64_t before = renewals_;
  const auto turn = co_await renewing_.Acquire();
  if (renewals_ != before) co_return;  // Those who waited for a renewal share its outcome.
  const bool early = !expiring_within(1min);
  std::optional<ExpiringKeys> fresh;
  failure_ = co_await Failure(StoreResult(role_->Fetch(), fresh));
  if (fresh) keys_ = std::move(*fresh);
  if (early) next_early_renewal_ = Now() + 30s;
  refused_ = false;
  ++renewals_;
}

}  // namespace bulkhead::s3
