// A fleet in a world of its own. Await and Eventually wait in its virtual time.
#pragma once

#include <list>

#include "tests/simulation/fleet/fleet.h"
#include "tests/simulation/fleet/user.h"
#include "tests/simulation/world/world.h"
#include "tests/support/async.h"

namespace bulkhead::simulation {

class Simulation {
 public:
  // Returns once every worker offers its room.
  explicit Simulation(const Fleet::Plan& plan = {}, uint64_t seed = 1);
  ~Simulation();

  User& AddTenant(const std::string& tenant);
  // The worker on which this sandbox or program runs, once it does.
  std::string WorkerOf(const std::string& name);
  void KillVmmOf(const std::string& name);
  // Whether the worker has that sandbox or program, and lets its VM run.
  bool Runs(const std::string& worker, const std::string& name) const;
  // Cuts the host off from everything, or joins it again.
  void Isolate(const std::string& host);
  void Rejoin(const std::string& host);

  // With nothing left to run, all room must come back.
  void ExpectNoLeaks();

  World world;
  Ledger ledger;
  Fleet fleet;
  User admin{"default", kAdminKey, fleet.Hosts("api")};

 private:
  Task<PoolStatus> Pool();
  // What workers hold beyond their idle slots, by their own account or in truth.
  Task<std::string> Leaks();

  std::list<User> tenants_;
  std::map<std::string, std::string> idle_room_;  // By worker.
};

}  // namespace bulkhead::simulation
