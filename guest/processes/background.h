// A process that outlives the request that started it. Its input and output are addressed by
// offset, so a client can come back after a pause, or to a fork, and miss nothing.
#pragma once

#include <list>

#include "base/async/task_set.h"
#include "base/clock.h"
#include "base/link/message_stream.h"
#include "guest/processes/control_group.h"
#include "guest/processes/user.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

class Background {
 public:
  explicit Background(const Spawn& spawn);

  const ProcessInfo& info() const { return info_; }

  // Ends once it has printed anything, or has ended.
  Task<> AwaitOutput();
  Task<> Follow(const ProcessRequest::Follow& from, MessageStream& host);
  Task<> Feed(const ProcessRequest::Feed& feed, MessageStream& host);
  void Send(int signal, bool tree);
  void Resize(const TerminalSize& size);

 private:
  // The end of a stream. A reader that lags holds up the process; with none, the oldest is dropped.
  struct Backlog {
    uint64_t end() const { return start + bytes.size(); }

    uint64_t start = 0;
    std::string bytes;
    std::list<uint64_t> readers;
  };

  void StartOnTerminal(Command command, const TerminalSize& size);
  Task<> KillAfter(Duration limit);
  Task<> Pump(FdStream& source, Backlog& backlog);
  Task<> AwaitExit();
  bool HasEnded(const ProcessRequest::Follow& for_follower) const;
  void Append(Backlog& backlog, std::string_view bytes);

  ProcessInfo info_;
  ControlGroup group_;
  int open_outputs_ = 2;
  std::unique_ptr<UserProcess> child_;
  Semaphore feeding_{1};
  Backlog out_;
  Backlog err_;
  Signal changed_;
  TaskSet tasks_;
};

}  // namespace bulkhead::guest
