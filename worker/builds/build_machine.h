// A VM in which a build does its work, behind the gateway like any other. Its guest is hostile.
#pragma once

#include "templates/recipe/plan.h"
#include "worker/builds/build_log.h"
#include "worker/context.h"

namespace bulkhead {

// One attempt at a build.
struct BuildSite {
  // The upload's file, which is fetched when it is first needed.
  Task<Path> Context(const std::string& upload) const;
  // Of the files that these sources match.
  Task<std::string> DigestOf(const std::string& upload, std::vector<std::string> sources) const;

  const WorkerContext& context;
  BuildKey key;
  Recipe recipe;
  BuildLog& log;
  TemporaryFolder folder;
  mutable uint64_t machines = 0;  // Each is a new generation to the gateway.
};

class BuildMachine {
 public:
  // Waits for room.
  static Task<BuildMachine> Open(const BuildSite& site, Blueprint blueprint, bool online);

  // These throw kInvalidArgument if the step fails.
  Task<> Do(const recipe::Step& step);
  Task<> Run(const std::vector<std::string>& command);
  Task<> Download(const std::string& path, const Path& file, uint64_t limit);
  Task<> Copy(const std::string& upload, std::vector<std::string> sources,
              const std::string& destination, const std::string& owner = {},
              std::optional<uint32_t> mode = {});
  // See ExportLayer.
  Task<> Export(guest::Export source, const Path& layer);

  Machine& machine() { return *machine_; }

 private:
  explicit BuildMachine(const BuildSite& site) : site_(&site) {}

  const BuildSite* site_;

  std::unique_ptr<Machine> machine_;
};

// Waits until a VM of this size fits. kInvalidArgument if it never can.
Task<Admission::Reserved> AwaitRoom(const BuildSite& site, Resources size);

}  // namespace bulkhead
