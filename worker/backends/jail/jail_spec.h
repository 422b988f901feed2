// What a jail holds, and the command line that makes it.
//
// Bubblewrap makes the namespaces and the mounts of every jail. What follows depends on the worker:
//
//   an ordinary user   bwrap, in a user namespace -> the VMM, as that user
//   root               bwrap -> setpriv -> the VMM, as a user of its own
//   root, Firecracker  bwrap -> Firecracker's jailer -> the VMM, as a user of its own
//
// Firecracker's jailer changes the root and the user, but by itself leaves the host's network and
// IPC in reach, mounts nothing read-only, and lets the VMM outlive its worker.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "worker/backends/jail/cgroups.h"

namespace bulkhead {

class ServedFile;
constexpr const char* kServedFolder = "/vm/served";

struct JailSpec {
  struct Mount {
    Path host;
    Path inside;
    bool writable = false;
  };
  // An empty folder in memory.
  struct Scratch {
    Path inside;
    uint64_t bytes;
  };

  std::vector<std::string> argv;  // The program is mounted at its own path.
  Path stand_in;                  // If given, it is mounted there instead.
  std::map<std::string, std::string> environment;
  std::vector<Mount> mounts;
  bool kvm = false;
  std::map<int, int> fds;  // As in Command. Firecracker's jailer closes all but the standard ones.
  VmmLimits limits;
  std::vector<int> writable_fds;  // Of ours: files that the program opens anew, through /proc.
  std::optional<Scratch> scratch;
  // If set, and the host can, the jail has the folder kServedFolder with these files in it.
  using Served = std::map<std::string, std::shared_ptr<ServedFile>>;
  std::optional<Served> served;
  Path firecracker_jailer;  // Only for a VMM with a user of its own.
};

// What the host gives one jail.
struct JailGrant {
  std::optional<uid_t> user;  // Nothing for our own.
  Path setpriv;
  Path kvm_device = "/dev/kvm";
  std::optional<gid_t> kvm_group;
  Path root;  // An empty folder, for Firecracker's jailer.
};

std::vector<std::string> BubblewrapArguments(const JailSpec& spec, const JailGrant& grant);
// The VMM's root, relative to that of bubblewrap's first process.
Path InnerRoot(const JailSpec& spec);

}  // namespace bulkhead
