// Limits on a VMM's memory, CPU time and processes, by version 2 control groups.
//
// A tree of groups has one writer, so Bulkhead touches only one that was delegated to it:
//
//   DELEGATED/roles          our own processes, since a group with limits below it can hold none
//   DELEGATED/vms-XXXXXX     one worker's, which it keeps locked
//   DELEGATED/vms-XXXXXX/N   one VMM's
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/io/files.h"

namespace bulkhead {

struct VmmLimits {
  uint64_t memory_bytes = 0;
  uint32_t vcpus = 1;
  uint32_t more_processes =
      0;  // Than jail.max_processes, for a VMM whose guest's are the host's too.
};

// The group that systemd has delegated to this process or its stack, if any. A process that is
// alone in it moves down to "roles", so a stack calls this before it starts others.
std::optional<Path> SettleInDelegatedCgroup();

class WorkerCgroup;

// Removed when it is destroyed, if it is empty by then.
class VmmCgroup {
 public:
  VmmCgroup(WorkerCgroup& parent, const VmmLimits& limits);
  VmmCgroup(const VmmCgroup&) = delete;
  ~VmmCgroup();

  Path members() const { return path_ / "cgroup.procs"; }
  void AllowMoreMemory(uint64_t bytes);

 private:
  void Limit(std::string_view controller, const std::string& value) const;

  const WorkerCgroup& parent_;
  Path path_;
  uint64_t memory_bytes_ = 0;
};

class WorkerCgroup {
 public:
  // Also kills and removes what crashed workers left there.
  WorkerCgroup(const Path& delegated, uint32_t max_processes);
  WorkerCgroup(const WorkerCgroup&) = delete;
  ~WorkerCgroup();

  // Those of cpu, memory and pids that were not delegated.
  const std::vector<std::string>& missing_controllers() const { return missing_; }

 private:
  friend class VmmCgroup;

  Path path_;
  Fd lock_;
  uint32_t max_processes_;
  std::vector<std::string> missing_;
  uint64_t count_ = 0;
};

}  // namespace bulkhead
