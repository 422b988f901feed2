#include "store/blobs/s3/roles.h"

#include <google/protobuf/struct.pb.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/address.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "store/blobs/s3/service.h"
#include "store/blobs/s3/xml.h"

namespace bulkhead::s3 {
namespace {

// Kubernetes replaces the file before its token expires, so it is read for each use.
std::string ReadToken(const Path& file, std::string_view variable) {
  try {
    return std::string(Trim(ReadFile(file, 64_KiB)));
  } catch (const Error& error) {  // Its kNotFound would pass for a missing blob.
    Fail(Code::kInternal, "cannot use {}: {}", variable, error.what());
  }
}

ExpiringKeys CompleteKeys(Credentials credentials, const std::string& expiration,
                          const Role& role) {
  if (credentials.access_key.empty() || credentials.secret_key.empty()) {
    Fail(Code::kUnavailable, "the reply for {} has no keys", role.name());
  }
  return {std::move(credentials), ParseTime(expiration)};
}

// As the services of containers and of instances both send them.
ExpiringKeys KeysFromJson(std::string_view json, const Role& role) {
  google::protobuf::Struct reply;
  try {
    ParseJson(json, reply, UnknownFields::kKeep);
  } catch (const Error&) {  // Its message may quote a key.
    Fail(Code::kUnavailable, "the reply for {} is not JSON", role.name());
  }
  const auto text = [&](const char* name) {
    return (*reply.mutable_fields())[name].string_value();
  };
  if (const std::string code = text("Code"); !code.empty() && code != "Success") {
    Fail(Code::kInternal, "cannot assume {}: {}; check its trust policy", role.name(), Quote(code));
  }
  return CompleteKeys({text("AccessKeyId"), text("SecretAccessKey"), text("Token")},
                      text("Expiration"), role);
}

Task<std::string> FetchBody(Service& service, RequestHead head, Duration limit, const Role& role) {
  head.headers.Add("Host", service.host());
  HttpClient::Reply reply = co_await service.Fetch(std::move(head), {}, limit);
  if (const int status = reply.head.status; status != 200) {
    Fail(IsTransient(status) ? Code::kUnavailable : Code::kInternal,
         "cannot get the keys of {}: {} answers {}", role.name(), service.host(), status);
  }
  co_return std::move(reply.body);
}

// IAM roles for service accounts.
class WebIdentityRole final : public Role {
 public:
  WebIdentityRole(std::string arn, Path token_file, const std::string& url,
                  const Path& more_authorities)
      : arn_(std::move(arn)),
        token_file_(std::move(token_file)),
        sts_(url, "AWS_ENDPOINT_URL_STS", more_authorities) {}

  std::string name() const override { return "the role " + arn_; }

  Task<ExpiringKeys> Fetch() override {
    RequestHead head{.method = "POST", .target = "/"};
    head.headers.Add("Host", sts_.host());
    head.headers.Add("Content-Type", "application/x-www-form-urlencoded");
    const std::string form =
        EncodeQuery({{"Action", "AssumeRoleWithWebIdentity"},
                     {"Version", "2011-06-15"},
                     {"RoleArn", arn_},
                     {"RoleSessionName", "bulkhead"},
                     {"WebIdentityToken", ReadToken(token_file_, "AWS_WEB_IDENTITY_TOKEN_FILE")}});
    const HttpClient::Reply reply = co_await sts_.Fetch(std::move(head), form, 10s);
    const Xml answer = Xml::Parse(reply.body);
    if (reply.head.status != 200) {
      const std::string& code = answer["Error"]["Code"].text;
      const bool passing =
          IsTransient(reply.head.status) || code == "IDPCommunicationError" || code == "Throttling";
      Fail(passing ? Code::kUnavailable : Code::kInternal, "cannot assume {}: STS answers {} {}{}",
           name(), reply.head.status, Quote(code),
           passing ? "" : "; check the role's trust policy");
    }
    const Xml& keys = answer["AssumeRoleWithWebIdentityResult"]["Credentials"];
    const auto text = [&](const char* name) { return std::string(Trim(keys[name].text)); };
    co_return CompleteKeys({text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")},
                           text("Expiration"), *this);
  }

 private:
  const std::string arn_;
  const Path token_file_;
  Service sts_;
};

// EKS Pod Identity, and the role of an ECS task.
class ContainerRole final : public Role {
 public:
  ContainerRole(const std::string& url, Environment& environment, const Path& more_authorities)
      : ContainerRole(url, std::min(url.find('/', url.find("//") + 2), url.size()), environment,
                      more_authorities) {}

  std::string name() const override { return "the container's role"; }

  Task<ExpiringKeys> Fetch() override {
    RequestHead head{.method = "GET", .target = target_.empty() ? "/" : target_};
    head.headers.Add("Accept", "application/json");
    const std::string token =
        token_file_.empty() ? token_
                            : ReadToken(token_file_, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!token.empty()) head.headers.Add("Authorization", token);
    co_return KeysFromJson(co_await FetchBody(agent_, std::move(head), 10s, *this), *this);
  }

 private:
  static constexpr const char* kVariable = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

  ContainerRole(const std::string& url, size_t target_at, Environment& environment,
                const Path& more_authorities)
      : agent_(url.substr(0, target_at), kVariable, more_authorities),
        target_(url.substr(target_at)),
        token_(Trim(environment["AWS_CONTAINER_AUTHORIZATION_TOKEN"])),
        token_file_(environment["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]) {
    // As in AWS's SDKs: neither the token nor the keys may cross a network in the clear.
    const std::string& host = agent_.server().host;
    const auto address = egress::Address::Parse(host);
    const bool local =
        address ? IsLoopback(*address) || IsMetadataService(*address) : host == "localhost";
    if (!local && !url.starts_with("https://")) {
      Fail(Code::kInvalidArgument, "{} must be https://, or on loopback or AWS's own address",
           kVariable);
    }
  }

  Service agent_;
  const std::string target_;
  const std::string token_;
  const Path token_file_;
};

// An EC2 instance profile, by IMDSv2.
class InstanceRole final : public Role {
 public:
  InstanceRole(const std::string& url, const Path& more_authorities)
      : metadata_(url, "AWS_EC2_METADATA_SERVICE_ENDPOINT", more_authorities) {}

  std::string name() const override { return "the instance's role"; }

  Task<ExpiringKeys> Fetch() override {
    const std::string folder = "/latest/meta-data/iam/security-credentials/";
    Headers session;
    std::string role;
    try {
      Headers lifetime;
      lifetime.Add("X-aws-ec2-metadata-token-ttl-seconds", "60");
      session.Add("X-aws-ec2-metadata-token",
                  Trim(co_await Ask({"PUT", "/latest/api/token", lifetime})));
      role = Trim(co_await Ask({"GET", folder, session}));
    } catch (const Error& error) {
      // Until it has named a role, this is most likely a host that is not EC2's, or has none.
      if (has_role_) throw;
      FailWithoutKeys(error.what());
    }
    has_role_ = true;
    co_return KeysFromJson(co_await Ask({"GET", EncodeTarget(folder + role, {}), session}), *this);
  }

 private:
  // The service limits its rate, and refuses some requests when many processes start at once.
  Task<std::string> Ask(RequestHead head) {
    co_return co_await Retry([&] { return FetchBody(metadata_, head, 2s, *this); }, 1s);
  }

  Service metadata_;
  bool has_role_ = false;
};

}  // namespace

std::unique_ptr<Role> FindRole(Environment environment, const std::string& region,
                               const Path& more_authorities) {
  const auto value_or = [&](const char* variable, const std::string& otherwise) {
    return environment[variable].empty() ? otherwise : environment[variable];
  };
  const std::string& arn = environment["AWS_ROLE_ARN"];
  if (const std::string& file = environment["AWS_WEB_IDENTITY_TOKEN_FILE"];
      !arn.empty() && !file.empty()) {
    return std::make_unique<WebIdentityRole>(
        arn, file, value_or("AWS_ENDPOINT_URL_STS", "https://" + AwsHost("sts", region)),
        more_authorities);
  }
  const std::string& path = environment["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];
  const std::string url = path.empty() ? environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"]
                                       : "http://169.254.170.2" + path;
  if (!url.empty()) return std::make_unique<ContainerRole>(url, environment, more_authorities);

  if (EqualsIgnoringCase(environment["AWS_EC2_METADATA_DISABLED"], "true")) return nullptr;
  const bool ipv6 =
      EqualsIgnoringCase(environment["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"], "ipv6");
  return std::make_unique<InstanceRole>(
      value_or("AWS_EC2_METADATA_SERVICE_ENDPOINT",
               ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254"),
      more_authorities);
}

void FailWithoutKeys(std::string_view why_no_instance_role) {
  Fail(Code::kInternal,
       "there are no keys for S3; set s3.access_key and s3.secret_key, or AWS_ACCESS_KEY_ID and "
       "AWS_SECRET_ACCESS_KEY, or give the pod or the instance an IAM role ({})",
       why_no_instance_role);
}

}  // namespace bulkhead::s3
