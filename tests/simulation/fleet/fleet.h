// The real api, dispatcher and worker, each on a simulated host of its own: "api-1", "worker-2".
#pragma once

#include <map>

#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "tests/simulation/fleet/fake_backend.h"

namespace bulkhead::simulation {

inline constexpr const char* kAdminKey = "the-admin-key-of-a-simulated-fleet";

class Fleet {
 public:
  struct Plan {
    int apis = 1;
    int dispatchers = 1;
    int workers = 2;
    // A worker has room for four VMs of the default size, unless this changes it.
    std::function<void(Config&)> configure = [](Config&) {};
  };

  // Starts every role.
  Fleet(Ledger& ledger, const Plan& plan);

  // Does nothing if the role is up.
  void Start(const std::string& host);
  // As by SIGKILL: the role says no more, and its VMs end.
  void Kill(const std::string& host);
  // As by SIGTERM. Ends when the worker has.
  Task<> Drain(const std::string& worker);

  bool IsUp(const std::string& host) const { return !hosts_.at(host).role.empty(); }
  bool IsDraining(const std::string& worker) const { return hosts_.at(worker).stop->is_set(); }
  // Those whose names begin so.
  std::vector<std::string> Hosts(std::string_view role = "") const;
  const Config& config(const std::string& host) const { return hosts_.at(host).config; }
  VmFaults& vm_faults(const std::string& worker) { return hosts_.at(worker).vm_faults; }

 private:
  struct Host {
    Config config;
    VmFaults vm_faults;
    std::optional<Event> stop;
    TaskSet role;
  };

  Task<> KeepRunning(std::string name, Host& host);
  Task<> RunRole(const std::string& name, Host& host);

  Ledger& ledger_;
  TaskSet gateway_;
  std::map<std::string, Host> hosts_;
};

}  // namespace bulkhead::simulation
