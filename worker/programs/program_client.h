// The host's end of one process in a guest: a job, an exec or a build step.
#pragma once

#include "base/async/task_set.h"
#include "base/io/pieces.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {

struct ProgramEnd {
  ExitStatus status;
  bool timed_out = false;
  std::optional<guest::Cost> cost;
};

// A Spawn with a new id, for a process whose end is awaited. It has no input unless `close_stdin`
// is cleared.
guest::Spawn ForegroundSpawn(const std::vector<std::string>& command);

// For ProgramClient::Input. The bytes must outlast it.
ByteSource SourceOf(std::string_view bytes);

class ProgramClient {
 public:
  struct Input {
    // Sends the files of a Spawn that has a Bundle.
    std::function<Task<>(MessageStream&)> files;
    ByteSource bytes;  // Its standard input.
  };
  // Takes `stdout` and `stderr` events.
  using Output = std::function<Task<>(const guest::Event&)>;

  ProgramClient(Machine& machine, guest::Spawn spawn)
      : machine_(machine), spawn_(std::move(spawn)) {}

  // To the program's end. One that cannot be started ends as it would in a shell, with 126 or 127.
  // Throws a Refusal if a file of its Bundle cannot be written.
  Task<ProgramEnd> Run(Input input, Output output);
  // After that: the next piece of the files that its Bundle collects, or nothing after the last.
  Task<std::optional<guest::FilePiece>> NextFilePiece();

  // Whether the agent has been sent all that it needs to start it.
  bool started() const { return started_; }
  // With all that it started. It goes on trying while the agent has yet to get to the Spawn.
  Task<> Kill();

 private:
  Task<> SendBundle(Input input);
  Task<> Feed(ByteSource bytes);

  Machine& machine_;
  const guest::Spawn spawn_;
  std::unique_ptr<MessageStream> stream_;
  bool started_ = false;
};

}  // namespace bulkhead
