// Child processes that cannot outlive their owner.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

using Environment = std::map<std::string, std::string>;
Environment CurrentEnvironment();

struct Account {
  bool operator==(const Account&) const = default;

  uid_t uid;
  gid_t gid;
  std::vector<gid_t> groups;  // Supplementary.
};

struct Command {
  // A program without a slash is looked for on the PATH in `environment`.
  std::vector<std::string> argv;
  Environment environment;
  Path folder;
  // The child's descriptor, and ours that it is a copy of. 0, 1 and 2 default to /dev/null.
  std::map<int, int> fds;
  std::optional<Account> account;
  int control_group = -1;    // An open cgroup.procs, for the child to join.
  bool on_terminal = false;  // Its standard input becomes its controlling terminal.
  bool interactive = false;  // Stay in our session, where the child can prompt on the terminal.
  bool outlives_us = false;  // For a child that cleans up after we die.
};

struct ExitStatus {
  bool ok() const { return code == 0; }
  std::string ToString() const;

  int code = 0;  // As a shell reports it: 128 plus the signal, if there was one.
  int signal = 0;
};

// Unless its command says otherwise, the child leads a new session. Its process group is killed
// when this object is destroyed, and the child itself when our process dies.
class Process {
 public:
  // Throws kNotFound if there is no such program.
  explicit Process(const Command& command);
  Process(Process&&) noexcept = default;
  ~Process();

  pid_t pid() const;
  bool exited() const;
  Task<ExitStatus> Wait();
  // Once it has exited: the most memory that it, or any one child that it waited for, had resident.
  uint64_t peak_resident_bytes() const;
  // Lets it run on without us. This object is of no more use.
  void Detach() { state_.reset(); }
  // Both do nothing once the child has exited, when its number may be another's.
  void Kill(int signal) const;
  void KillGroup(int signal) const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

struct ProcessOutput {
  ExitStatus status;
  std::string out;
  std::string err;
};

// Runs a command to its end.
Task<ProcessOutput> Capture(Command command, std::string input = {});

}  // namespace bulkhead
