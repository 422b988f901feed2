#include "api/native/routes.h"

#include <sys/stat.h>

#include "api/access/gate.h"
#include "api/console/session.h"
#include "api/mcp/endpoint.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {

std::string_view OpenApiDocument();

namespace {

[[noreturn]] void FailParameter(std::string_view name, std::string_view value,
                                std::string_view wanted) {
  Fail(Code::kInvalidArgument, "`{}` is {}; it must be {}", name, Quote(value), wanted);
}

Task<Caller> CallerOf(System& system, const HttpRequest& request,
                      NativeRoutes::KeyReader read_key) {
  if (read_key) co_return co_await Identify(system, request, read_key(request));
  if (!console::HasSession(request))
    co_return co_await Identify(system, request, BearerKey(request));
  co_return co_await ActAsNamed(system, request,
                                co_await console::AuthenticateSession(system, request));
}

}  // namespace

std::string_view BearerKey(const HttpRequest& request) {
  const auto [scheme, key] = Cut(request.head.headers.Get("Authorization").value_or(""), ' ');
  return EqualsIgnoringCase(scheme, "Bearer") ? Trim(key) : "";
}

std::optional<std::string> Call::Text(const std::string& name) const {
  const auto found = http.query.find(name);
  if (found == http.query.end()) return std::nullopt;
  return found->second;
}

uint64_t Call::Number(const std::string& name, uint64_t otherwise) const {
  const std::string text = Text(name).value_or("");
  if (text.empty()) return otherwise;
  if (const auto number = ParseNumber<uint64_t>(text)) return *number;
  FailParameter(name, text, "a whole number");
}

bool Call::Flag(const std::string& name, bool otherwise) const {
  const std::optional<std::string> text = Text(name);
  if (!text) return otherwise;
  if (text == "" || text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  FailParameter(name, *text, "true or false");
}

std::optional<uint32_t> Call::SmallNumber(const std::string& name) const {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  if (const auto number = ParseNumber<uint32_t>(*text)) return number;
  FailParameter(name, *text, "a whole number below 2^32");
}

std::map<std::string, std::string> Call::Pairs(const std::string& name) const {
  std::map<std::string, std::string> pairs;
  for (const auto& [key, value] : http.query) {
    if (key.starts_with(name + '[') && key.ends_with(']'))
      pairs[key.substr(name.size() + 1, key.size() - name.size() - 2)] = value;
    if (key == name) FailParameter(name, value, Format("given as {}[NAME]=VALUE", name));
  }
  return pairs;
}

std::optional<int> Call::Choice(const std::string& name,
                                const google::protobuf::EnumDescriptor& type) const {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {  // The first is for none.
    if (EqualsIgnoringCase(names.emplace_back(type.value(i)->name()), *text))
      return type.value(i)->number();
  }
  FailParameter(name, *text, "one of " + Join(names, ", "));
}

std::string Call::FilePath(const std::string& name) const {
  const std::string path = Text(name).value_or("");
  if (path.empty() || !IsUtf8(path))
    Fail(Code::kInvalidArgument, "`{}` must be given, in UTF-8", name);
  return path;
}

std::optional<uint32_t> Call::FileMode() const {
  const std::optional<std::string> text = Text("mode");
  if (!text) return std::nullopt;
  uint32_t mode = 0;
  const char* const end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, mode, 8);
  if (error != std::errc() || stop != end || (mode & ~S_IFMT) > 07777)
    FailParameter("mode", *text, "octal, such as 755");
  return mode & 07777;
}

Duration Call::Wait() const {
  const std::string text = Text("wait").value_or("0");
  const std::optional<double> seconds = ParseNumber<double>(text);
  if (!seconds || !(*seconds >= 0)) FailParameter("wait", text, "a number of seconds");
  return std::chrono::round<Duration>(std::min(*seconds, 3600.0) * 1s);
}

std::string Call::IdempotencyKey(const std::string& in_body) const {
  std::string in_header = ToValidUtf8(http.head.headers.Get("Idempotency-Key").value_or(""));
  if (in_header.empty()) return in_body;
  if (!in_body.empty() && in_body != in_header) {
    Fail(Code::kInvalidArgument,
         R"(the header Idempotency-Key and "idempotencyKey" differ; give one of them)");
  }
  return in_header;
}

bool Call::AllTenants() const {
  const bool wanted = Flag("allTenants", false);
  if (wanted && caller.role != Role::kAdmin)
    Fail(Code::kPermissionDenied, "to see all tenants takes an admin key");
  return wanted;
}

SandboxKey Call::SandboxInPath() const {
  const std::string& id = http.captures.at("id");
  if (!SandboxId::IsValid(id)) Fail(Code::kNotFound, "there is no sandbox {}", Quote(id));
  return {caller.tenant, SandboxId(id)};
}

Task<AgentCall> Call::AskAgent(guest::Request request) const {
  const Approach approach = Flag("wake", true) ? ApproachOf(caller) : Approach::kLook;
  co_return co_await AgentCall::Start(
      co_await system.sandboxes.ReachAgent(SandboxInPath(), approach), std::move(request),
      http.memory());
}

void NativeRoutes::Add(const std::string& method, const std::string& pattern, Handler handler,
                       KeyReader read_key) {
  const Rule& rule = RuleFor(Format("{} {}", method, pattern));
  router_.Add(method, pattern, [=, this](HttpRequest& request) -> Task<HttpResponse> {
    Labels labels = {{"route", std::string(rule.action)}, {"result", "OK"}};
    try {
      Call call{system_, request, co_await CallerOf(system_, request, read_key)};
      HttpResponse response = co_await ServeCall(rule, call, handler);
      requests_.Add(labels);
      co_return response;
    } catch (const Error& error) {
      labels["result"] = CodeName(error.code());
      requests_.Add(labels);
      throw;
    }
  });
}

void AddNativeRoutes(NativeRoutes& routes) {
  AddJobRoutes(routes);
  AddBatchRoutes(routes);
  AddSandboxRoutes(routes);
  AddSnapshotRoutes(routes);
  AddProcessRoutes(routes);
  AddInterpreterRoutes(routes);
  AddFileRoutes(routes);
  AddPortRoutes(routes);
  AddVolumeRoutes(routes);
  AddTemplateRoutes(routes);
  AddPoolRoutes(routes);
  AddKeyRoutes(routes);
  AddTenantRoutes(routes);
  AddStorageKeyRoutes(routes);
  AddEgressRoutes(routes);
  mcp::AddMcpRoute(routes.router(), routes.system());
  // It is the same for everyone, and the tools that read it have no key to give.
  routes.router().Add("GET", "/v1/openapi.json", [](HttpRequest&) -> Task<HttpResponse> {
    co_return HttpResponse::Json(200, std::string(Trim(OpenApiDocument())));
  });
}

}  // namespace bulkhead
