#include "api/e2b/interpreter_routes.h"

#include "api/client/interpreter.h"
#include "api/e2b/routes.h"
#include "api/heartbeat.h"
#include "base/async/offload.h"
#include "base/json/splice.h"
#include "base/json/writer.h"
#include "base/text/text.h"
#include "schemas/e2b_interpreter.pb.h"

namespace bulkhead::e2b {
namespace {

// Some releases of the SDK corrupt a character that is split between two chunks.
std::string AsciiJson(const JsonValue& value) { return WriteJson(value, JsonCharset::kAscii); }

// A format that is JSON goes into the line as it is, so it must be no more than that.
bool FitsInLine(std::string_view json) {
  return std::ranges::all_of(json, [](char each) { return each >= ' ' && each <= '~'; }) &&
         JsonValue::accept(json);
}

std::string_view WithoutQuotes(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '\'' || text[0] == '"');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string ResultLine(const Display& display) {
  static const std::map<std::string_view, std::string_view> kFields = {
      {"application/javascript", "javascript"},
      {"application/json", "json"},
      {"application/pdf", "pdf"},
      {"image/jpeg", "jpeg"},
      {"image/png", "png"},
      {"image/svg+xml", "svg"},
      {"text/html", "html"},
      {"text/latex", "latex"},
      {"text/markdown", "markdown"},
      {"text/plain", "text"},
      {kChartFormat, "chart"},
      {kTableFormat, "data"}};
  std::map<std::string, std::string> line = {{"type", AsciiJson("result")},
                                             {"is_main_result", AsciiJson(display.main())}};
  std::map<std::string, std::string> extra;
  for (const auto& [type, content] : display.formats()) {
    const auto field = kFields.find(type);
    std::string& value = field == kFields.end() ? extra[type] : line[std::string(field->second)];
    value = type.ends_with("json") && FitsInLine(content)
                ? content
                : AsciiJson(type == "text/plain" ? WithoutQuotes(content) : content);
  }
  line["extra"] = SpliceJsonObject(extra);
  return SpliceJsonObject(line);
}

std::string ErrorLine(std::string_view name, std::string_view value, std::string_view traceback) {
  return AsciiJson({{"type", "error"}, {"name", name}, {"value", value}, {"traceback", traceback}});
}

std::string LineOf(const CellEvent& event) {
  if (event.has_display()) return ResultLine(event.display());
  if (event.has_error())
    return ErrorLine(event.error().name(), event.error().value(), event.error().traceback());
  if (event.has_count())
    return AsciiJson({{"type", "number_of_executions"}, {"execution_count", event.count()}});
  return AsciiJson({{"type", event.has_stdout() ? "stdout" : "stderr"},
                    {"text", event.has_stdout() ? event.stdout() : event.stderr()},
                    {"timestamp", WallNow().time_since_epoch() / 1ns}});
}

Task<> SendLines(RunningCell& cell, const HttpResponse::Emit& emit) {
  const auto error = co_await Failure(cell.Follow([&](CellEvent event) -> Task<> {
    const size_t size = event.ByteSizeLong();
    co_await emit(
        co_await OffloadIfLarge(size, [event = std::move(event)] { return LineOf(event) + '\n'; }));
  }));
  // When a reply breaks off, the SDK asks whether the sandbox is still there.
  if (error && error->transient()) throw Error(*error);
  if (error) co_await emit(ErrorLine("ContextError", error->what(), error->what()) + '\n');
  co_await emit(AsciiJson({{"type", "end_of_execution"}}) + '\n');
}

Task<HttpResponse> ExecuteCode(Interpreter& interpreter, const CodeToExecute& wanted,
                               const Config& config) {
  Cell cell;
  cell.set_code(wanted.code());
  cell.set_language(wanted.language());
  cell.set_context_id(wanted.context_id());
  *cell.mutable_env() = wanted.env_vars();
  cell.set_timeout_ms(config.jobs().max_timeout_ms());  // The SDK keeps time, and hangs up.
  const std::shared_ptr<RunningCell> running = co_await interpreter.Start(cell);
  HttpResponse response;
  response.head.headers.Add("Content-Type", "application/x-ndjson");
  response.stream = WithHeartbeat(
      5s, [] { return AsciiJson({{"type", "keepalive"}}) + '\n'; },
      [running](const HttpResponse::Emit& emit) { return SendLines(*running, emit); });
  co_return response;
}

}  // namespace

Task<HttpResponse> ServeInterpreter(System& system, HttpRequest& request, const SandboxKey& key) {
  Interpreter interpreter(system, key, request.memory());
  const std::string body = co_await request.ReadBody(4_MiB);
  const std::string route = Format("{} {}", request.head.method, request.path);
  const auto reply = [](const Context& context) {
    return HttpResponse::Json(200, ToJson(context));
  };

  if (route == "POST /execute")
    co_return co_await ExecuteCode(interpreter, FromJson<CodeToExecute>(body), system.config);
  if (route == "GET /health") co_return HttpResponse::Json(200, R"("OK")");
  if (route == "GET /contexts")
    co_return ArrayResponse(200, (co_await interpreter.List()).contexts());
  if (route == "POST /contexts")
    co_return reply(co_await interpreter.Create(FromJson<ContextSpec>(body.empty() ? "{}" : body)));
  if (const auto parts = Split(route, '/'); parts.size() >= 3 && parts[1] == "contexts") {
    const std::string id = PercentDecode(parts[2]);
    if (route == Format("DELETE /contexts/{}", parts[2]))
      co_return reply(co_await interpreter.Remove(id));
    if (route == Format("POST /contexts/{}/restart", parts[2]))
      co_return reply(co_await interpreter.Restart(id));
  }
  Fail(Code::kNotFound, "the code interpreter has no route {}", Quote(route));
}

}  // namespace bulkhead::e2b
