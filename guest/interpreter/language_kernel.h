// The process that holds a context's state: IPython, Node, bash, R or JShell, under a script of
// ours.
//
// It reads orders from descriptor 3, each ended by NUL:
//
//   set NAME=VALUE    a variable, from now on
//   once NAME=VALUE   a variable, for the next cell
//   reseed            this is a new copy of the VM (the verb is followed by a space, as all are)
//   run CODE          a cell
//
// It writes reports to descriptor 4: CellEvents in JSON, one to a line, and a NUL whenever it is
// ready for a cell. From a cell's first report on, SIGINT interrupts that cell and nothing else.
#pragma once

#include <span>

#include "base/async/task_set.h"
#include "base/link/message_stream.h"
#include "guest/platform/platform.h"
#include "guest/processes/control_group.h"
#include "guest/processes/user.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// The names of those that there are kernels for.
std::span<const std::string_view> Languages();

class LanguageKernel {
 public:
  // `preload` names Python modules.
  LanguageKernel(std::string_view language, const Path& folder, Environment variables,
                 const std::vector<std::string>& preload = {});
  ~LanguageKernel() { Kill(); }

  // Throws kConflict, with the process's last words, if it ends instead.
  Task<> AwaitReady();
  // Sends the cell's output and reports to the host, and `exit` if the process ends. It goes on
  // to the cell's end even if the host has gone, and must not be cancelled.
  Task<> Run(const ContextRequest& cell, MessageStream& host);
  // Until the cell that is running ends.
  void Interrupt();
  // With all that it started.
  void Kill() noexcept;

  const Account& account() const { return user_.account; }
  bool ended() const { return state_ == State::kEnded; }

 private:
  enum class State { kStarting, kReady, kOrdered, kRunning, kEnded };

  // A pipe from the process. We keep the writing end too, so that reading never meets its end.
  struct Outlet {
    explicit Outlet(Pipe pipe) : reader(std::move(pipe.reader)), writer(std::move(pipe.writer)) {}
    Task<> Readable() { co_await reader.Readable(); }

    FdStream reader;
    Fd writer;
  };

  std::string OrdersFor(const ContextRequest& cell);
  Task<> Attend();
  Task<bool> ForwardOutput();
  Task<> Forward(const Event& event);
  void Enter(State state);

  const std::string language_;
  const User user_;
  Environment variables_;  // Those of the sandbox, as the process last heard them.
  const std::unique_ptr<const ControlGroup> group_ = platform().NewControlGroup();
  Outlet out_;
  Outlet err_;
  Outlet reports_;
  std::optional<FdStream> orders_;
  std::optional<Process> process_;
  State state_ = State::kStarting;
  Signal changed_;
  bool interrupt_wanted_ = false;
  std::string last_words_;
  MessageStream* host_ = nullptr;  // While a cell runs.
  // What was printed between cells, for the next.
  std::string kept_out_;
  std::string kept_err_;
  TaskSet tasks_;
};

}  // namespace bulkhead::guest
