// Does a stage's steps, in one machine.
#pragma once

#include "worker/builds/step_inputs.h"

namespace bulkhead {

class StepRunner {
 public:
  StepRunner(const BuildSite& site, StepInputs& inputs, BuildMachine& machine)
      : site_(site), inputs_(inputs), machine_(machine) {}

  // Throws kInvalidArgument if the step fails.
  Task<> Do(const recipe::Step& step);
  // Keeps what the cache mounts hold for later builds, if that can be done.
  Task<> SaveCaches();

 private:
  Task<> Run(const recipe::Step& step);
  Task<> Copy(const recipe::Step& step, const recipe::Files& files, guest::CopyOrder order,
              std::string mode = {});
  // Returns where it is in the scratch folder.
  Task<std::string> Fill(const recipe::Step& step, const recipe::Mount& mount);
  Task<> SaveCache(std::string name);

  const BuildSite& site_;
  StepInputs& inputs_;
  BuildMachine& machine_;
  std::set<std::string> caches_;
  uint32_t mounts_ = 0;
};

}  // namespace bulkhead
