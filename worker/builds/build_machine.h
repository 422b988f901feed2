// A VM in which a build does its work, behind the gateway like any other. Its guest is hostile.
#pragma once

#include "worker/builds/build_site.h"

namespace bulkhead {

// Its calls throw kInvalidArgument if the guest refuses.
class BuildMachine {
 public:
  // Both wait for room. A helper is `base`, in which programs are root's and run in `folder`.
  static Task<BuildMachine> Open(const BuildSite& site, Blueprint blueprint, bool online);
  static Task<BuildMachine> OpenHelper(const BuildSite& site, std::string folder, bool online);

  // For what follows. It makes the folder, if need be.
  Task<> Become(std::string user, std::string folder,
                std::map<std::string, std::string> variables = {});
  Task<> Run(const std::vector<std::string>& command);
  Task<> Download(const std::string& path, const Path& file, uint64_t limit);
  // `mode` is as for recipe::ChangeMode.
  Task<> CopyIn(EntrySource source, guest::CopyOrder order, std::string mode = {});
  // Returns a spool.
  Task<Path> CopyOut(guest::Sources sources, bool in_scratch = false);
  // See ExportLayer.
  Task<> Export(guest::Export source, const Path& layer);

  Machine& machine() { return *machine_; }

 private:
  explicit BuildMachine(const BuildSite& site) : site_(&site) {}

  const BuildSite* site_;
  std::unique_ptr<Machine> machine_;
};

guest::CopyOrder CopyTo(const std::string& destination, bool in_scratch = false);
guest::Sources SourceAt(const std::string& pattern);

}  // namespace bulkhead
