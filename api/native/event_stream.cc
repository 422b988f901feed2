#include "api/native/event_stream.h"

#include "base/json/writer.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {

HttpResponse EventStream(std::function<Task<>(const HttpResponse::Emit&)> produce) {
  HttpResponse response{.stream = std::move(produce)};
  response.head.headers.Add("Content-Type", "text/event-stream");
  response.head.headers.Add("Cache-Control", "no-store");
  return response;
}

HttpResponse AgentEventStream(std::shared_ptr<AgentCall> agent,
                              std::function<std::string(const guest::Event&)> translate) {
  return EventStream([=](const HttpResponse::Emit& emit) -> Task<> {
    for (;;) {
      std::optional<std::optional<guest::Event>> next;
      if (const auto error = co_await Failure(Within(2s, StoreResult(agent->Next(), next)))) {
        co_return co_await emit(Serialize(ToEvent(*error)));
      }
      if (next && !*next) co_return;
      co_await emit(next ? translate(**next) : std::string(kServerEventHeartbeat));
    }
  });
}

ServerEvent ToEvent(const OutputEvent& news) {
  if (news.kind == OutputEvent::kRestart) {
    return {"restart", WriteJson({{"attempt", news.after.attempt}}), news.after.ToString()};
  }
  OutputChunk chunk;
  chunk.set_text(ToValidUtf8(news.bytes));
  if (chunk.text() != news.bytes) chunk.set_base64(news.bytes);
  return {news.kind == OutputEvent::kStdout ? "stdout" : "stderr", ToJson(chunk),
          news.after.ToString()};
}

ServerEvent ToEvent(const Error& error) {
  return {"error", std::string(Trim(HttpResponse::ForError(error).body))};
}

}  // namespace bulkhead
