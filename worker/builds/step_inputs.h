// Gets the files that a stage's steps read: from the upload, from other stages, and by ADD.
//
// All but the first take a machine, and a worker may have room for only one. So they are fetched
// before the stage's own machine starts.
#pragma once

#include <span>

#include "templates/recipe/step.h"
#include "worker/builds/build_machine.h"

namespace bulkhead {

class StepInputs {
 public:
  using BuiltStages = std::map<const recipe::Stage*, Blueprint>;

  StepInputs(const BuildSite& site, const BuiltStages& stages) : site_(site), stages_(stages) {}

  // Changes whenever what the step reads does.
  Task<std::string> Identity(const recipe::Step& step);
  // Leaves no machine running.
  Task<> Fetch(std::span<const recipe::Step> steps);
  // Of a step that was given to Fetch. They are to be copied in this order.
  Task<std::vector<EntrySource>> Open(const recipe::Step& step, const recipe::Files& files);

 private:
  Task<std::string> Identity(const recipe::Step& step, const recipe::Files& files);
  Task<> FetchRemote(const recipe::Files& files);
  Task<> UnpackArchives(const recipe::Step& step, const recipe::Files& files);
  Task<> FetchFromStage(const recipe::Stage& stage, std::span<const recipe::Step> steps);
  Task<BuildMachine*> Helper();
  Task<> RunInHelper(const recipe::Files& files, std::vector<std::string> arguments);

  const BuildSite& site_;
  const BuiltStages& stages_;
  std::optional<BuildMachine> helper_;
  std::map<const recipe::Files*, std::vector<Path>> spools_;
  std::map<const recipe::Files*, std::set<Path>> archives_;
};

}  // namespace bulkhead
