// One request to a sandbox's agent. The agent is the guest's, so nothing that it says is trusted to
// be small, well formed or on time.
#pragma once

#include <set>

#include "api/client/sandbox_client.h"
#include "base/http/memory_budget.h"

namespace bulkhead {

// Adds what all that runs in a sandbox starts with. Those that are there already win, but for its
// id.
void AddSandboxVariables(const Sandbox& sandbox,
                         google::protobuf::Map<std::string, std::string>& variables);

// The answer, what a protocol makes of it, and that serialized.
constexpr size_t kCopiesOfAnswer = 3;

// The memory for an answer that a guest gives bit by bit, and for the reply that is made of it.
class AnswerMemory {
 public:
  explicit AnswerMemory(MemoryAccount account)
      : reserved_(std::move(account), Reservation::kRevocable) {}

  // Waits until the answer may take this much in all. A small one is not counted.
  Task<> Grow(size_t bytes);
  void Release() { reserved_.Set(0); }

 private:
  Reservation reserved_;
};

class AgentCall {
 public:
  // `account` pays for an event that is larger than an honest agent's, and for Finish.
  static Task<AgentCall> Start(WorkerAnswer way, guest::Request request, MemoryAccount account);

  // Nothing once the request has succeeded. Its failure is thrown.
  Task<std::optional<guest::Event>> Next();
  // The same, where a silence of minutes means that the guest hangs.
  Task<std::optional<guest::Event>> NextWithTimeout();
  // All its events merged, for a request with a short answer.
  Task<guest::Event> Finish();
  // The same for a long one, whose memory stays reserved for the reply.
  Task<guest::Event> Gather(AnswerMemory& memory, size_t limit = SIZE_MAX);

  // Passes on a failure with this code as it is, for a protocol in which that cannot be mistaken
  // for the service's own.
  void PassThrough(Code code) { passed_through_.insert(code); }

  MessageStream& stream() { return *stream_; }

 private:
  AgentCall(std::unique_ptr<MessageStream> stream, MemoryAccount account)
      : stream_(std::move(stream)), account_(std::move(account)) {}

  std::unique_ptr<MessageStream> stream_;
  MemoryAccount account_;
  std::unique_ptr<AnswerMemory> for_large_events_;
  std::set<Code> passed_through_;
};

}  // namespace bulkhead
