// One sandbox of a running stack, driven over REST. Calls throw unless they succeed.
#pragma once

#include "schemas/sandbox.pb.h"
#include "schemas/workspace.pb.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

class SandboxHandle {
 public:
  SandboxHandle(RunningStack& stack, std::string id) : stack_(&stack), id_(std::move(id)) {}
  // Without rolling snapshots, unless the spec asks for them.
  static SandboxHandle Create(RunningStack& stack, std::string_view spec_json = "{}");

  const std::string& id() const { return id_; }
  std::string path(std::string_view rest = {}) const {
    return "/v1/sandboxes/" + id_ + std::string(rest);
  }

  template <class Reply>
  Reply Call(const std::string& method, std::string_view rest, const std::string& body = {}) const {
    return FromJson<Reply>(Fetch(method, rest, body));
  }
  std::string Fetch(const std::string& method, std::string_view rest,
                    const std::string& body = {}) const;

  Sandbox Get() const { return Call<Sandbox>("GET", ""); }
  Sandbox Pause() const { return Call<Sandbox>("POST", "/pause"); }
  Sandbox Resume() const { return Call<Sandbox>("POST", "/resume"); }
  Sandbox Update(const std::string& json) const { return Call<Sandbox>("PATCH", "", json); }
  Snapshot Save() const { return Call<Snapshot>("POST", "/snapshots"); }
  SnapshotList Snapshots() const { return Call<SnapshotList>("GET", "/snapshots"); }
  Sandbox RollBack(const std::string& snapshot_id) const;
  std::vector<SandboxHandle> Fork(int count = 1) const;

  Result Exec(const JobSpec& spec) const;
  // The standard output of a shell command that succeeds.
  std::string Sh(const std::string& command) const;
  // Returns the new process's part of the path.
  std::string Spawn(const std::string& command) const;
  // Keeps this much incompressible data in a file, and as much again in a live process.
  void Hold(int mib) const;

 private:
  RunningStack* stack_;
  std::string id_;
};

}  // namespace bulkhead
