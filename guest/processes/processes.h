// The programs of a VM, by id.
#pragma once

#include <list>
#include <map>

#include "guest/files/input_files.h"
#include "guest/languages/parked.h"
#include "guest/layers/root.h"
#include "guest/processes/program.h"

namespace bulkhead::guest {

class Processes {
 public:
  Processes(const Layers& layers, Parked& parked) : layers_(layers), parked_(parked) {}

  // For a FileRequest with `staging`.
  Task<> Stage(const FileRequest& request, MessageStream& host);
  Task<> Start(Spawn& spawn, MessageStream& host);
  Task<> List(MessageStream& host);
  Task<> Serve(const ProcessRequest& request, MessageStream& host);

 private:
  Task<> RunInForeground(Spawn& spawn, MessageStream& host);
  Task<std::unique_ptr<UserProcess>> Unpack(Spawn& spawn, InputFiles& files, MessageStream& host);
  std::shared_ptr<Program> Find(const ProcessRequest& request) const;
  void Forget(std::shared_ptr<Program> program);

  const Layers& layers_;
  Parked& parked_;
  std::map<std::string, std::shared_ptr<InputFiles>> staged_;  // For programs that are to come.
  std::list<std::shared_ptr<Program>> all_;                    // Oldest first.
  TaskSet drains_;
};

}  // namespace bulkhead::guest
