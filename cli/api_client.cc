#include "cli/api_client.h"

#include <span>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/tls/context.h"
#include "cli/command_line.h"
#include "cli/stack/data_folder.h"
#include "model/config.h"
#include "model/names.h"
#include "schemas/admin.pb.h"
#include "schemas/console.pb.h"
#include "store/records/api_keys.h"

namespace bulkhead {
namespace {

constexpr Duration kRestartPatience = 30s;

bool IsHttps(std::string_view url) { return url.starts_with("https://"); }

// The system's authorities, and those that the usual variable names.
std::shared_ptr<const TlsClient> TrustFor(std::string_view url) {
  if (!IsHttps(url)) return nullptr;
  return std::make_shared<TlsClient>(CurrentEnvironment()["SSL_CERT_FILE"]);
}

Url ParseApiUrl(std::string_view url) {
  try {
    return IsHttps(url) ? Url::Parse(url, "https", 443) : Url::Parse(url, "http", 80);
  } catch (const Error&) {
    // It is not quoted: it may hold a password.
    Fail(Code::kInvalidArgument,
         "BULKHEAD_URL must look like http://127.0.0.1:7420, or https://HOST");
  }
}

// Adds the way out to a failure to reach the server at all.
template <class T>
Task<T> Reaching(Task<T> exchange) {
  try {
    co_return co_await exchange;
  } catch (const Error& error) {
    if (!error.transient()) throw;
    if (std::string_view(error.what()).find("certificate verify failed") != std::string::npos)
      Fail(error.code(), "{}; to trust its issuer, name that in SSL_CERT_FILE", error.what());
    Fail(error.code(), "{}; see that `bulkhead up` is running{}", error.what(),
         CurrentEnvironment()["BULKHEAD_URL"].empty() ? "" : ", and that BULKHEAD_URL is right");
  }
}

std::string WayOut(Code code, std::string_view message) {
  if (code == Code::kUnauthenticated && !CurrentEnvironment()["BULKHEAD_API_KEY"].empty())
    return "; set BULKHEAD_API_KEY to another, such as the one in the stack's `env` file";
  for (const auto& [complaint, command] : {std::pair{"there is no sandbox ", "sandbox list"},
                                           {"there is no snapshot ", "sandbox history SANDBOX"},
                                           {"there is no process ", "sandbox ps SANDBOX"},
                                           {"there is no template ", "template list"},
                                           {"there is no secret ", "secret list"},
                                           {"there is no tenant ", "tenant list"},
                                           {"there is no batch ", "batch list"},
                                           {"there is no job ", "jobs"}}) {
    if (message.starts_with(complaint)) return Format("; see `bulkhead {}`", command);
  }
  return "";
}

}  // namespace

void FailAsReplied(int status, const std::string& body) {
  ErrorDetail detail;
  try {
    detail = FromJson<ErrorReply>(body, UnknownFields::kKeep).error();
  } catch (const Error&) {
    detail.set_code(status >= 502 && status <= 504 ? "UNAVAILABLE" : "INTERNAL");  // From a proxy.
  }
  if (detail.message().empty()) detail.set_message(Format("HTTP {}: {}", status, Quote(body)));
  const Code code = CodeFromName(detail.code());
  throw Error(code, detail.message() + WayOut(code, detail.message()));
}

std::optional<ApiAccess> FindApi() {
  Environment variables = CurrentEnvironment();
  if (variables["BULKHEAD_URL"].empty()) {
    Environment local = DataFolder(LoadConfig({}).storage().data_dir()).ReadEnvIfRunning();
    if (local.empty()) return std::nullopt;
    variables["BULKHEAD_URL"] = local["BULKHEAD_URL"];
    if (variables["BULKHEAD_API_KEY"].empty())
      variables["BULKHEAD_API_KEY"] = local["BULKHEAD_API_KEY"];
  }
  if (variables["BULKHEAD_API_KEY"].empty()) {
    Fail(Code::kUnauthenticated,
         "BULKHEAD_URL is set, but BULKHEAD_API_KEY is not; `source` the stack's `env` file");
  }
  return ApiAccess{variables["BULKHEAD_URL"], std::string(Trim(variables["BULKHEAD_API_KEY"]))};
}

ApiAccess RequireApi() {
  if (auto access = FindApi()) return *access;
  Fail(Code::kUnavailable,
       "no stack is running; start one with `bulkhead up`. For one that runs elsewhere, `source` "
       "its `env` file, or set BULKHEAD_URL and BULKHEAD_API_KEY");
}

std::string ApiUrl(const Config& config, Endpoint address) {
  if (!config.api().tls_certificate().empty())
    return "https://" + Endpoint::Parse(config.e2b().domain(), address.port).ToString();
  if (address.host == "0.0.0.0" || address.host == "::") address.host = "127.0.0.1";
  return "http://" + address.ToString();
}

Environment ClientVariables(const Config& config, const ApiAccess& access) {
  return {{"BULKHEAD_URL", access.url},          {"BULKHEAD_API_KEY", access.key},
          {"E2B_API_URL", access.url},           {"E2B_SANDBOX_URL", access.url},
          {"E2B_VOLUME_API_URL", access.url},  // Or the SDKs would send the key to E2B.
          {"E2B_DOMAIN", config.e2b().domain()}, {"E2B_API_KEY", ToE2bKey(access.key)}};
}

std::string JobPath(std::string_view id) { return "/v1/jobs/" + PercentEncode(id); }

std::string BatchPath(std::string_view id) { return "/v1/batches/" + PercentEncode(id); }

ApiClient::ApiClient(const ApiAccess& access)
    : url_(ParseApiUrl(access.url)), key_(access.key), http_(url_.endpoint, TrustFor(access.url)) {}

RequestHead ApiClient::Head(const std::string& method, const std::string& target) const {
  RequestHead head{.method = method, .target = url_.path + target};
  head.headers.Add("Authorization", "Bearer " + key_);
  // An empty one is refused, or a script with an unset variable would act as the admin's own
  // tenant.
  if (const char* const tenant = getenv(kTenantVariable))
    head.headers.Add("Bulkhead-Tenant", Tenant(tenant).str());
  return head;
}

Task<std::unique_ptr<HttpClient::Exchange>> ApiClient::Post(std::string target, std::string body,
                                                            Headers headers) {
  RequestHead head = Head("POST", target);
  head.headers.Add("Content-Type", "application/json");
  for (const auto& [name, value] : headers.fields) head.headers.Add(name, value);
  co_return co_await Reaching(http_.Send(std::move(head), body));
}

Task<std::string> ApiClient::Fetch(const std::string& method, const std::string& target,
                                   const std::string& body) {
  RequestHead head = Head(method, target);
  if (!body.empty()) head.headers.Add("Content-Type", "application/json");
  HttpClient::Reply reply = co_await Reaching(http_.Fetch(std::move(head), body));
  if (reply.head.status / 100 != 2) FailAsReplied(reply.head.status, reply.body);
  co_return std::move(reply.body);
}

void MakeRepeatable(JobSpec& spec) {
  if (spec.id().empty() && spec.idempotency_key().empty()) spec.set_id(RandomHex(12));
}

Task<Job> ApiClient::Submit(JobSpec spec) {
  MakeRepeatable(spec);
  const std::string body = ToJson(spec);
  co_return co_await Retry([&] { return Call<Job>("POST", "/v1/jobs", body); }, 1s);
}

Task<Job> ApiClient::GetJob(const std::string& id) { return Call<Job>("GET", JobPath(id)); }

Task<Job> ApiClient::AwaitResult(const std::string& id) {
  Job job = co_await Retry([&] { return GetJob(id); }, 1s);
  while (job.state() != Job::FINISHED) {
    job = co_await Retry([&] { return Call<Job>("GET", JobPath(id) + "?wait=10"); },
                         kRestartPatience);
  }
  co_return job;
}

Task<std::optional<Job>> ApiClient::ReadLogs(const std::string& id, bool follow,
                                             const std::function<void(const ServerEvent&)>& show) {
  std::optional<Job> job;
  co_await ReadEvents(Format("{}/logs?follow={}", JobPath(id), follow),
                      [&](const ServerEvent& event) {
                        if (event.type == "result")
                          job = FromJson<Job>(event.data, UnknownFields::kKeep);
                        show(event);
                      });
  co_return job;
}

Task<> ApiClient::ReadResults(const std::string& batch, uint32_t offset, bool follow,
                              const std::function<void(std::string_view)>& take) {
  std::optional<Time> last_heard;
  const auto read = [&]() -> Task<> {
    const auto reply = co_await Open(
        Head("GET", Format("{}/results?offset={}&follow={}", BatchPath(batch), offset, follow)));
    std::string line;
    for (std::string bytes;
         last_heard = Now(), !(bytes = co_await reply->reader.ReadBody()).empty();) {
      const std::vector<std::string_view> parts = Split(bytes, '\n');
      for (const std::string_view end : std::span(parts).first(parts.size() - 1)) {
        take(Trim(line += end));
        line.clear();
        ++offset;
      }
      line += parts.back();
    }
  };
  while (const auto error = co_await Failure(read())) {
    if (!error->transient() || !last_heard || Now() - *last_heard > kRestartPatience)
      throw Error(*error);
    co_await Sleep(200ms);
  }
}

Task<> ApiClient::ReadEvents(const std::string& target,
                             const std::function<void(const ServerEvent&)>& show) {
  std::string last_id;
  std::optional<Time> last_heard;
  bool server_ended_it = false;
  std::optional<WaitNotice> lost;
  const auto read = [&]() -> Task<> {
    RequestHead head = Head("GET", target);
    if (!last_id.empty()) head.headers.Add("Last-Event-ID", last_id);
    const auto reply = co_await Open(std::move(head));
    lost.reset();
    ServerEventDecoder decoder;
    for (std::string bytes;
         last_heard = Now(), !(bytes = co_await reply->reader.ReadBody()).empty();) {
      decoder.Feed(bytes);
      while (const std::optional<ServerEvent> event = decoder.Next()) {
        if (!event->id.empty()) last_id = event->id;
        // As when a sandbox is paused. To come back at once would wake it.
        server_ended_it = event->type == "error";
        if (server_ended_it) FailAsReplied(500, event->data);
        show(*event);
      }
    }
  };
  while (const auto error = co_await Failure(read())) {
    if (server_ended_it || !error->transient() || !last_heard ||
        Now() - *last_heard > kRestartPatience)
      throw Error(*error);
    if (!lost) lost.emplace("the server to come back");
    co_await Sleep(200ms);
  }
}

Task<std::unique_ptr<HttpClient::Exchange>> ApiClient::Tunnel(const std::string& target) {
  RequestHead head = Head("GET", target);
  head.headers.Add("Connection", "Upgrade");
  head.headers.Add("Upgrade", "tcp");
  return Open(std::move(head), 101);
}

Task<> ApiClient::Upload(const std::string& target, Fd file) {
  FdStream body(std::move(file));
  const HttpClient::Reply reply = co_await Reaching(http_.Upload(Head("PUT", target), body));
  if (reply.head.status != 200) FailAsReplied(reply.head.status, reply.body);
}

Task<> ApiClient::Download(const std::string& target,
                           const std::function<void(std::string_view)>& take) {
  const auto reply = co_await Open(Head("GET", target));
  for (std::string part; !(part = co_await reply->reader.ReadBody()).empty();) take(part);
}

Task<std::unique_ptr<HttpClient::Exchange>> ApiClient::Open(RequestHead head, int wanted_status) {
  auto reply = co_await Reaching(http_.Send(std::move(head)));
  if (reply->head.status != wanted_status)
    FailAsReplied(reply->head.status, co_await reply->reader.ReadWholeBody(1_MiB));
  co_return reply;
}

Task<std::string> NewSignInLink(ApiAccess access) {
  ApiClient api(access);
  const auto link = co_await api.Call<SignInLink>("POST", "/v1/sign-in-links");
  co_return access.url.substr(0, access.url.find_last_not_of('/') + 1) + link.path();
}

}  // namespace bulkhead
