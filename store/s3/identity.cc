#include "store/s3/identity.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text.h"
#include "store/s3/xml.h"

namespace bulkhead::s3 {
namespace {

// A key that was put in a Secret by `echo` ends in a line feed.
Credentials Trimmed(std::string_view access, std::string_view secret, std::string_view token) {
  return {std::string(Trim(access)), std::string(Trim(secret)), std::string(Trim(token))};
}

std::string ReadToken(const Path& file) {
  try {
    return std::string(Trim(ReadFile(file, 64_KiB)));
  } catch (const Error& error) {  // Its kNotFound would pass for a missing blob.
    Fail(Code::kInternal, "cannot use AWS_WEB_IDENTITY_TOKEN_FILE: {}", error.what());
  }
}

}  // namespace

Identity::Identity(const Config::S3& config, Environment environment)
    : credentials_(config.access_key().empty()
                       ? Trimmed(environment["AWS_ACCESS_KEY_ID"],
                                 environment["AWS_SECRET_ACCESS_KEY"],
                                 environment["AWS_SESSION_TOKEN"])
                       : Trimmed(config.access_key(), config.secret_key(), config.session_token())),
      role_(environment["AWS_ROLE_ARN"]),
      token_file_(environment["AWS_WEB_IDENTITY_TOKEN_FILE"]) {
  if (!credentials_.access_key.empty() || role_.empty() || token_file_.empty()) return;
  const std::string& url = environment["AWS_ENDPOINT_URL_STS"];
  sts_.emplace(url.empty() ? "https://" + AwsHost("sts", config.region()) : url,
               "AWS_ENDPOINT_URL_STS", config.tls_ca());
}

Task<Credentials> Identity::Current() {
  if (sts_) {
    const auto turn = co_await renewing_.Acquire();
    if (const Duration left = expires_at_ - WallNow(); left < 1min) {
      co_await AssumeRole();
    } else if (left < 10min && Now() >= next_try_) {
      co_await Failure(AssumeRole());  // The present keys still work.
      next_try_ = Now() + 30s;
    }
  }
  if (credentials_.access_key.empty() || credentials_.secret_key.empty()) {
    Fail(Code::kInternal,
         "there are no keys for S3; set s3.access_key and s3.secret_key, or AWS_ACCESS_KEY_ID and "
         "AWS_SECRET_ACCESS_KEY, or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE");
  }
  co_return credentials_;
}

Task<> Identity::AssumeRole() {
  RequestHead head{.method = "POST", .target = "/"};
  head.headers.Add("Host", sts_->host());
  head.headers.Add("Content-Type", "application/x-www-form-urlencoded");
  const std::string form = EncodeQuery({{"Action", "AssumeRoleWithWebIdentity"},
                                        {"Version", "2011-06-15"},
                                        {"RoleArn", role_},
                                        {"RoleSessionName", "bulkhead"},
                                        {"WebIdentityToken", ReadToken(token_file_)}});
  const HttpClient::Reply reply = co_await sts_->Fetch(std::move(head), form, 10s);
  const Xml answer = Xml::Parse(reply.body);
  if (reply.head.status != 200) {
    const std::string& code = answer["Error"]["Code"].text;
    const bool passing =
        IsPassing(reply.head.status) || code == "IDPCommunicationError" || code == "Throttling";
    Fail(passing ? Code::kUnavailable : Code::kInternal,
         "cannot assume the role {}: STS answers {} {}{}", role_, reply.head.status, Quote(code),
         passing ? "" : "; check the role's trust policy");
  }
  const Xml& keys = answer["AssumeRoleWithWebIdentityResult"]["Credentials"];
  expires_at_ = keys["Expiration"].Time();
  credentials_ =
      Trimmed(keys["AccessKeyId"].text, keys["SecretAccessKey"].text, keys["SessionToken"].text);
}

}  // namespace bulkhead::s3
