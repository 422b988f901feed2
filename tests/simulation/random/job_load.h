// A tenant's jobs of every kind, and the promises that they were made.
#pragma once

#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {

class JobLoad {
 public:
  // Some jobs run in one of `sandboxes`, whichever those are at the time.
  JobLoad(Simulation& simulation, User& user, std::string prefix,
          const std::set<std::string>& sandboxes)
      : simulation_(simulation), user_(user), prefix_(std::move(prefix)), sandboxes_(sandboxes) {}

  Task<> RunUntil(Time end);
  // Once the faults are over: every job that was acknowledged has one result, and it is true.
  // Returns how many ran to their end.
  Task<size_t> Verify();

 private:
  struct Order {
    JobSpec spec;
    bool acknowledged = false;
    bool cancelled = false;
  };

  JobSpec Invent();
  Task<> Place(Order& order);
  // What is wrong with it, or nothing.
  std::string Judge(const Order& order, const Job& job) const;
  Task<std::string> JudgeWrites(const Job& job);

  Simulation& simulation_;
  Chance& chance_ = simulation_.world.chance;
  User& user_;
  const std::string prefix_;
  const std::set<std::string>& sandboxes_;
  std::list<Order> orders_;
  bool has_volume_ = false;
};

}  // namespace bulkhead::simulation
