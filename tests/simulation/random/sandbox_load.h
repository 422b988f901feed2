// One sandbox after another, each used in every way, with a model of what it must remember.
//
// It may forget only if it says that it was recovered, and never what a snapshot or a pause has
// saved.
#pragma once

#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {

class SandboxLoad {
 public:
  // `sandboxes` lists the present one for others, who may run jobs in it.
  SandboxLoad(Simulation& simulation, User& user, std::string prefix,
              std::set<std::string>& sandboxes)
      : simulation_(simulation), user_(user), prefix_(std::move(prefix)), sandboxes_(sandboxes) {}

  Task<> RunUntil(Time end);
  // Once the faults are over: the present sandbox works, and remembers.
  Task<> Verify();
  size_t programs_run() const { return programs_run_; }

 private:
  // Diaries only grow, so what is known of one is how it begins.
  struct Model {
    std::string id;
    std::string saved;        // It survives anything.
    std::string seen;         // It survives unless the sandbox is recovered,
    uint32_t recoveries = 0;  // which had happened no more often than this.
    std::string snapshot_id;
    std::string in_snapshot;
    bool doubtful = false;  // A rollback that was not answered may happen at any time.
  };

  Task<> Step();
  Task<> Create();
  Task<> Exec();
  Task<> Pause();
  Task<> TakeSnapshot();
  Task<> RollBack();
  Task<> Resize();
  Task<> Fork();
  Task<> Delete();
  void NoteSave(const Sandbox& afterwards);
  void Adopt(Model model);

  Simulation& simulation_;
  Chance& chance_ = simulation_.world.chance;
  User& user_;
  const std::string prefix_;
  std::set<std::string>& sandboxes_;
  std::optional<Model> model_;
  size_t names_ = 0;
  size_t programs_run_ = 0;
};

}  // namespace bulkhead::simulation
