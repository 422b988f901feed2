#include "api/client/interpreter.h"
#include "api/heartbeat.h"
#include "api/native/event_stream.h"
#include "api/native/routes.h"

namespace bulkhead {
namespace {

Interpreter InterpreterInPath(Call& call) {
  return {call.system, call.SandboxInPath(), call.http.memory()};
}

HttpResponse StreamCell(std::shared_ptr<RunningCell> cell) {
  const Producer produce = [cell](const HttpResponse::Emit& emit) -> Task<> {
    const auto error = co_await Failure(cell->Follow([&](CellEvent event) -> Task<> {
      const size_t size = event.ByteSizeLong();
      co_await emit(co_await OffloadIfLarge(size, [event = std::move(event)] {
        return Serialize(ServerEvent{"cell", ToJson(event)});
      }));
    }));
    co_await emit(Serialize(error ? ToEvent(*error) : ServerEvent{"end", "{}"}));
  };
  return EventStream(WithHeartbeat(2s, [] { return std::string(kServerEventHeartbeat); }, produce));
}

Task<HttpResponse> RunCell(Call& call) {
  const bool streamed = call.Flag("stream", false);
  const auto cell = co_await InterpreterInPath(call).Start(co_await call.Body<Cell>());
  call.http.ReleaseBody();
  if (streamed) co_return StreamCell(cell);
  co_return co_await Reply(200, co_await cell->Collect());
}

Task<HttpResponse> ListContexts(Call& call) {
  co_return co_await Reply(200, co_await InterpreterInPath(call).List());
}

Task<HttpResponse> CreateContext(Call& call) {
  const auto spec = co_await call.OptionalBody<ContextSpec>();
  co_return co_await Reply(200, co_await InterpreterInPath(call).Create(spec));
}

template <Task<Context> (Interpreter::*kAction)(std::string_view)>
Task<HttpResponse> ActOnContext(Call& call) {
  const std::string& id = call.http.captures.at("context");
  co_return co_await Reply(200, co_await (InterpreterInPath(call).*kAction)(id));
}

}  // namespace

void AddInterpreterRoutes(NativeRoutes& routes) {
  const std::string contexts = "/v1/sandboxes/{id}/contexts";
  routes.Add("POST", "/v1/sandboxes/{id}/cells", RunCell);
  routes.Add("GET", contexts, ListContexts);
  routes.Add("POST", contexts, CreateContext);
  routes.Add("DELETE", contexts + "/{context}", ActOnContext<&Interpreter::Remove>);
  routes.Add("POST", contexts + "/{context}/restart", ActOnContext<&Interpreter::Restart>);
  routes.Add("POST", contexts + "/{context}/interrupt", ActOnContext<&Interpreter::Interrupt>);
}

}  // namespace bulkhead
