// Runs each VMM in namespaces of its own, with no capabilities, no network, and only its VM's
// files. Where the host allows, each also gets a user id of its own and a cgroup.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "base/async/task_set.h"
#include "base/io/fd_stream.h"
#include "base/io/process.h"
#include "schemas/config.pb.h"
#include "worker/backends/jail/file_server.h"
#include "worker/backends/jail/jail_spec.h"
#include "worker/backends/jail/vm_user.h"

namespace bulkhead {

class Jailer {
  struct Cell;

 public:
  // Killed when it is destroyed, or when our process dies in any way.
  class JailedProcess {
   public:
    JailedProcess(Jailer& jailer, std::shared_ptr<Cell> cell, const Command& command, Fd info,
                  Path inner_root);
    JailedProcess(const JailedProcess&) = delete;
    ~JailedProcess();

    // Both are for a file that is linked into a folder of the jail later. Only its own folder keeps
    // the host's other users from a file that was shown.
    void Show(const Path& file) const;
    void Lend(Fd file);  // For writing, until this object goes.
    // Adds a file to kServedFolder.
    void Serve(const std::string& name, std::shared_ptr<ServedFile> file) {
      served_->Add(name, std::move(file));
    }

    Task<ExitStatus> Wait();
    bool exited() const { return process_.exited(); }
    void Kill();
    // Of the jail's first process, as the host sees it. Throws kUnavailable until there is one.
    pid_t pid();
    // Our way to the program's root, once the jail is built.
    Path root() { return Path("/proc") / std::to_string(pid()) / "root" / inner_root_; }

   private:
    friend class Jailer;

    void UnregisterFromReaper();

    Jailer& jailer_;
    std::shared_ptr<Cell> cell_;
    Process process_;
    FdStream info_;
    Path inner_root_;
    std::optional<pid_t> pid_;
    std::vector<Fd> lent_;
    std::unique_ptr<FileServer::Folder> served_;
  };

  // Finds which layers this host has, and throws, saying what to do, if it can make no jail. It
  // keeps files in a new folder below `parent`.
  static Task<std::unique_ptr<Jailer>> Open(Config::Jail config, Path parent);

  Task<std::unique_ptr<JailedProcess>> Start(JailSpec spec);

  bool gives_own_users() const { return !setpriv_.empty(); }
  // Whether the folder may hold devices and programs, as the root of Firecracker's jailer must.
  bool can_hold_roots() const;
  bool serves_files() const { return file_server_.has_value(); }
  const std::string& why_no_served_files() const { return why_no_served_files_; }
  const Path& folder() const { return folder_.path(); }
  // The layers that are missing, each with what to do about it.
  const std::vector<std::string>& gaps() const { return gaps_; }

 private:
  Jailer(const Config::Jail& config, const Path& parent);

  void ChooseCgroup(const Config::Jail& config);
  Task<> ChooseUsers();
  Task<> Try();
  JailGrant AllocateResources(Cell& cell, const JailSpec& spec);
  void TellReaper();

  Path bubblewrap_;
  Path setpriv_;
  UserRange users_;
  TemporaryFolder folder_;
  std::optional<WorkerCgroup> cgroup_;
  std::vector<std::string> gaps_;
  std::set<pid_t> groups_;
  Fd to_reaper_;
  std::optional<Process> reaper_;
  std::optional<FileServer> file_server_;
  std::string why_no_served_files_;
  TaskSet vacating_;
};

}  // namespace bulkhead
