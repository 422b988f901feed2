// E2B's secrets name no hosts, so they are stored unbound: only a sealed header rule can use one.
#include "api/client/secret_keeping.h"
#include "api/e2b/page.h"
#include "api/listing.h"
#include "model/egress/header_rule.h"
#include "model/egress/secret.h"
#include "schemas/e2b_control.pb.h"

namespace bulkhead::e2b {
namespace {

constexpr std::string_view kSecretIdPrefix = "sec_";

SecretSummary SummaryOf(const SecretInfo& info) {
  SecretSummary summary;
  summary.set_secret_id(Format("{}{}", kSecretIdPrefix, info.name()));
  summary.set_name(info.name());
  summary.set_current_version(std::max(info.version(), 1U));
  *summary.mutable_metadata() = info.metadata();
  *summary.mutable_created_at() = info.has_created_at() ? info.created_at() : info.updated_at();
  *summary.mutable_updated_at() = info.updated_at();
  summary.set_placeholder(egress::Placeholder(info.name()));
  return summary;
}

std::string SecretInPath(const Call& call) {
  const std::string& given = call.http.captures.at("secret");
  return given.starts_with(kSecretIdPrefix) ? given.substr(kSecretIdPrefix.size()) : ToLower(given);
}

// A parser's complaint may quote the text around the fault, which here is the secret.
Task<NewSecret> ReadNewSecret(Call& call) {
  try {
    co_return co_await call.Body<NewSecret>();
  } catch (const Error& error) {
    if (error.code() != Code::kInvalidArgument) throw;
  }
  Fail(Code::kInvalidArgument,
       R"(the body must be JSON with "name", "value" and perhaps "metadata")");
}

// Stores the version that follows `info`.
Task<HttpResponse> StoreNext(Call& call, int status, SecretInfo info, const NewSecret& wanted) {
  if (wanted.randomized_placeholder()) FailUnsupported("randomized placeholders");
  if (wanted.metadata().ByteSizeLong() > 16_KiB)
    Fail(Code::kInvalidArgument, "a secret's metadata is at most 16 KiB");
  if (wanted.has_metadata()) info.clear_metadata();
  for (const auto& [name, value] : wanted.metadata().fields()) {
    if (!value.has_string_value()) Fail(Code::kInvalidArgument, "{} must be a string", Quote(name));
    (*info.mutable_metadata())[name] = value.string_value();
  }
  *info.mutable_updated_at() = ToTimestamp(WallNow());
  if (!info.has_created_at()) *info.mutable_created_at() = info.updated_at();
  info.set_version(info.version() + 1);
  const Tenant& tenant = call.caller.tenant;
  co_await StoreSecret(
      call.system, tenant,
      egress::Seal(tenant.str(), info, wanted.value(), SealingKey(call.system.config)),
      info.version() - 1);
  co_return co_await Reply(status, SummaryOf(info));
}

Task<HttpResponse> CreateSecret(Call& call) {
  const NewSecret wanted = co_await ReadNewSecret(call);
  SecretInfo info;
  info.set_name(ToLower(wanted.name()));
  info.set_unbound(true);
  if (info.name().starts_with(kSecretIdPrefix))
    Fail(Code::kInvalidArgument, "a secret's name cannot begin with {}", kSecretIdPrefix);
  call.made = {info.name()};
  co_return co_await StoreNext(call, 201, info, wanted);
}

Task<SecretInfo> FindSecret(Call& call) {
  co_return (co_await call.system.store.secrets.Get(call.caller.tenant, SecretInPath(call))).info();
}

Task<HttpResponse> UpdateSecret(Call& call) {
  const NewSecret wanted = co_await ReadNewSecret(call);
  const SecretInfo info = co_await FindSecret(call);
  if (!info.unbound()) {
    Fail(Code::kConflict, "the secret {} is bound to hosts; change it with `bulkhead secret set`",
         Quote(info.name()));
  }
  co_return co_await StoreNext(call, 200, info, wanted);
}

Task<HttpResponse> GetSecret(Call& call) {
  co_return co_await Reply(200, SummaryOf(co_await FindSecret(call)));
}

Task<HttpResponse> ListSecrets(Call& call) {
  std::map<std::string, SecretSummary> by_name;
  for (const SecretInfo& info : co_await call.system.store.secrets.List(call.caller.tenant))
    by_name[info.name()] = SummaryOf(info);
  co_return PageResponse(call, by_name, Order::kAscending);
}

Task<HttpResponse> DeleteSecret(Call& call) {
  co_await DiscardSecret(call.system, call.caller.tenant, SecretInPath(call));
  co_return NoContent();
}

}  // namespace

void AddSecretRoutes(Routes& routes) {
  routes.Add("POST", "/secrets", CreateSecret);
  routes.Add("GET", "/secrets", Listing<ListSecrets>);
  routes.Add("GET", "/secrets/{secret}", GetSecret);
  routes.Add("POST", "/secrets/{secret}", UpdateSecret);
  routes.Add("DELETE", "/secrets/{secret}", DeleteSecret);
}

}  // namespace bulkhead::e2b
