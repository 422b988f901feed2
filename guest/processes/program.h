// A job, an exec, a build step, a background process or a terminal. It outlives the request that
// started it, and keeps its own deadline. Its input and output are addressed by offset, so a client
// can come back after a pause, or to a fork, and miss nothing.
#pragma once

#include "base/async/task_set.h"
#include "base/link/message_stream.h"
#include "guest/processes/backlog.h"
#include "guest/processes/user_process.h"

namespace bulkhead::guest {

class Program {
 public:
  // Starts it, unless an interpreter that was `parked` has become it.
  explicit Program(const Spawn& spawn, std::unique_ptr<UserProcess> parked = {});

  const ProcessInfo& info() const { return info_; }
  bool in_foreground() const { return in_foreground_; }
  // A `process` event.
  Event Describe() const;

  // Ends once it has printed anything, or has ended.
  Task<> AwaitOutput();
  Task<> AwaitEnd();
  Task<> Follow(const ProcessRequest::Follow& from, MessageStream& host);
  Task<> Feed(const ProcessRequest::Feed& feed, MessageStream& host);
  void Send(int signal, bool tree);
  void Resize(const TerminalSize& size);

  // Once its end has been reported.
  Task<> Reap() { return child_->Reap(); }
  // The same, for whoever drops it. What it left running would die of a closed pipe as soon as that
  // printed, so the task reads, and discards, for as long as anything can write.
  Task<> Drain() const;

 private:
  Task<> KeepDeadline(Duration left);
  Task<> Pump(FdStream& source, Backlog& backlog);
  void TakeLastOutput(FdStream& source, Backlog& backlog);
  void Append(Backlog& backlog, std::string_view bytes);
  Task<> WatchForExit();
  bool HasEnded(const ProcessRequest::Follow& for_follower) const;

  const bool in_foreground_;
  ProcessInfo info_;
  std::optional<Cost> cost_;
  std::unique_ptr<UserProcess> child_;
  int open_outputs_ = 2;
  Semaphore feeding_{1};
  Backlog out_;
  Backlog err_;
  Signal changed_;
  TaskSet tasks_;
};

}  // namespace bulkhead::guest
