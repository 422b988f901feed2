// One jailed Firecracker, and the ways into it: its API, its vsock and its files.
//
// It starts with the images of its VM, and gets the disk and the memory later, as links into two of
// its folders. So it can be started before it is known which VM it will run.
//
// A guest may take its VMM over. So the sockets are pinned before the guest first runs, and no name
// in the jail is followed afterwards.
#pragma once

#include <memory>

#include "worker/backends/firecracker/firecracker_program.h"
#include "worker/backends/jail/console.h"
#include "worker/backends/jail/jail.h"

namespace bulkhead {

class FirecrackerProcess {
 public:
  // Snapshots hold these paths, so they are the same in every jail.
  static constexpr const char* kDisk = "/vm/own/disk";
  static constexpr const char* kMemory = "/vm/template/memory";
  static constexpr const char* kVsock = "/vm/run/vsock";
  static constexpr const char* kState = "/vm/run/state";
  static constexpr const char* kChanges = "/vm/run/changes";

  struct Plan {
    uint32_t memory_mib = 0;
    uint32_t vcpus = 1;
    std::vector<JailSpec::Mount> mounts;
  };

  // Ends once it listens. Firecracker's jailer is used if `program` has one.
  static Task<std::unique_ptr<FirecrackerProcess>> Start(Jailer& jailer,
                                                         const FirecrackerProgram& program,
                                                         Plan plan);

  // These become kDisk and kMemory. A plain file must be on the file system of the jailer's folder.
  void LinkFiles(const Path& disk, int memory_fd);
  void Serve(const Path& inside, std::shared_ptr<ServedFile> file);
  // Replaces kState or kChanges by an empty file that both of us can write.
  Fd NewFile(const Path& inside) const;

  // `body` is JSON. Throws Firecracker's reason if it refuses.
  Task<> Call(std::string method, std::string path, std::string body);

  // After the call that makes the vsock device.
  void PinVsock();
  // Firecracker's answer, "OK" and a number on a line, comes before the guest's bytes.
  Fd DialGuest(uint32_t port) const;

  void Signal(int signal) const;
  pid_t pid() const { return pid_; }
  bool has_seccomp_filter() const;
  Jailer::JailedProcess& jail() { return *jail_; }
  std::string LastWords() { return console_->LastWords(); }

 private:
  explicit FirecrackerProcess(const Path& parent) : folder_(parent, "files-") {}

  Task<> AwaitApi();
  void PinApi();
  Fd PinSocket(const Path& inside) const;

  TemporaryFolder folder_;
  std::unique_ptr<Jailer::JailedProcess> jail_;
  std::optional<Console> console_;
  Fd run_folder_;
  Fd api_;
  Fd vsock_;
  pid_t pid_ = 0;
  Fd handle_;  // Unlike its number, this never comes to mean another process.
};

}  // namespace bulkhead
