#include "api/client/agent_call.h"

#include "base/text/utf8.h"

namespace bulkhead {
namespace {

// The agent sends a file or output in pieces of half as much.
constexpr size_t kLargestUsualEvent = 128_KiB;

template <class T>
Task<T> FromAgent(Task<T> reading) {
  try {
    co_return co_await reading;
  } catch (const Error& error) {
    if (!error.transient())
      Fail(Code::kConflict, "the sandbox's agent is broken: {}", error.what());
    Fail(Code::kUnavailable, "the sandbox was paused, rolled back or lost during the request");
  }
}

// A guest may blame the request, but may not speak for the service.
Code CodeOfGuestFailure(std::string_view name) {
  const Code code = CodeFromName(name);
  if (code == Code::kUnauthenticated) return Code::kInvalidArgument;  // It has no such user.
  const bool believable =
      code == Code::kInvalidArgument || code == Code::kNotFound || code == Code::kPermissionDenied;
  return believable ? code : Code::kConflict;
}

}  // namespace

Task<> AnswerMemory::Grow(size_t bytes) {
  // The guest fills these while we wait.
  constexpr size_t kWindows = 2 * Link::kStreamWindow;
  if (bytes < 64_KiB) co_return;
  if (reserved_.bytes() == 0) reserved_.Set(kWindows);
  co_await reserved_.Grow(kWindows + bytes);
}

void AddSandboxVariables(const Sandbox& sandbox,
                         google::protobuf::Map<std::string, std::string>& variables) {
  variables.insert(sandbox.env().begin(), sandbox.env().end());
  variables["BULKHEAD_SANDBOX_ID"] = sandbox.id();
  if (sandbox.env().contains("E2B_SANDBOX")) variables["E2B_SANDBOX_ID"] = sandbox.id();
}

Task<AgentCall> AgentCall::Start(WorkerAnswer way, guest::Request request, MemoryAccount account) {
  const Sandbox& sandbox = way.reply.sandbox();
  if (request.has_spawn()) {
    guest::Spawn& spawn = *request.mutable_spawn();
    *spawn.mutable_given_env() = spawn.spec().env();
    AddSandboxVariables(sandbox, *spawn.mutable_spec()->mutable_env());
  }
  if (request.has_context())
    AddSandboxVariables(sandbox, *request.mutable_context()->mutable_env());
  co_await way.stream->Send(request);
  co_return AgentCall(std::move(way.stream), std::move(account));
}

Task<std::optional<guest::Event>> AgentCall::Next() {
  if (const size_t size = co_await FromAgent(stream_->AwaitSize()); size > kLargestUsualEvent) {
    if (!for_large_events_) for_large_events_ = std::make_unique<AnswerMemory>(account_);
    co_await for_large_events_->Grow(kCopiesOfAnswer * size);
  }
  guest::Event event = co_await FromAgent(stream_->Expect<guest::Event>());
  if (event.has_failure()) {
    const bool believed = passed_through_.contains(CodeFromName(event.failure_code()));
    throw Error(
        believed ? CodeFromName(event.failure_code()) : CodeOfGuestFailure(event.failure_code()),
        ToValidUtf8(event.failure().substr(0, 1_KiB)));
  }
  if (event.kind_case() == guest::Event::KIND_NOT_SET) co_return std::nullopt;
  co_return event;
}

Task<std::optional<guest::Event>> AgentCall::NextWithTimeout() {
  return WithDeadline(2min, "the sandbox's answer", Next());
}

Task<guest::Event> AgentCall::Finish() {
  AnswerMemory memory(account_);
  co_return co_await Gather(memory, 8_MiB);
}

Task<guest::Event> AgentCall::Gather(AnswerMemory& memory, size_t limit) {
  guest::Event merged;
  for (size_t size = 0; const auto event = co_await NextWithTimeout();) {
    size += event->SpaceUsedLong();
    if (size > limit) Fail(Code::kConflict, "the sandbox's agent is broken: its answer has no end");
    co_await memory.Grow(kCopiesOfAnswer * size);
    merged.MergeFrom(*event);
  }
  co_return merged;
}

}  // namespace bulkhead
