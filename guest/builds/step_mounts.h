// What `RUN --mount` gives to one step. None of it stays in the root, nor do the folders made for
// it.
#pragma once

#include "base/async/task.h"
#include "base/io/files.h"
#include "schemas/guest_build.pb.h"

namespace bulkhead::guest {

class StepMounts {
 public:
  Task<> Replace(const Mounts& wanted);

 private:
  void Add(const Mounts::Mount& wanted);
  void MakeTarget(const Path& target, bool is_folder);

  std::vector<Mounts::Mount> mounted_;
  std::vector<Path> made_;
};

}  // namespace bulkhead::guest
