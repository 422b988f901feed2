// Runs a VMM under bubblewrap: in namespaces of its own, with no capabilities, no network, and a
// file system that holds only the system's libraries and that VM's files.
#pragma once

#include <set>
#include <vector>

#include "base/io/fd_stream.h"
#include "base/io/process.h"

namespace bulkhead {

struct JailSpec {
  struct Mount {
    Path host;
    Path inside;
    bool writable = false;
  };

  std::vector<std::string> argv;  // The program is mounted at its own path.
  std::vector<Mount> mounts;
  std::vector<Path> devices;
  std::map<int, int> fds;  // As in Command.
};

std::vector<std::string> BubblewrapArguments(const JailSpec& spec);

class Jailer {
 public:
  // Killed when it is destroyed, or when our process dies in any way.
  class Prisoner {
   public:
    Prisoner(Jailer& jailer, const Command& command, Fd info);
    Prisoner(const Prisoner&) = delete;
    ~Prisoner();

    Task<ExitStatus> Wait();
    void Kill();
    // Of the program, as the host sees it. Only once the program has shown that it runs.
    pid_t pid();

   private:
    void Discharge();

    Jailer& jailer_;
    Process process_;
    FdStream info_;
    std::optional<pid_t> pid_;
  };

  // Throws if bubblewrap is not installed.
  Jailer();

  std::unique_ptr<Prisoner> Start(const JailSpec& spec);
  // Throws, saying what to do, unless a jail can be made on this host.
  Task<> Check();

 private:
  void TellWarden();

  Path bubblewrap_;
  std::set<pid_t> groups_;
  Fd to_warden_;
  std::optional<Process> warden_;
};

}  // namespace bulkhead
