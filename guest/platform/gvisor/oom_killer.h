// gVisor lets its guest take any amount of memory, so the agent does as Linux would: when the
// machine's is used up, it kills the largest process. The host ends a machine that goes far beyond.
#pragma once

#include <set>
#include <string>

#include "base/async/task.h"

namespace bulkhead::guest {

class OomKiller {
 public:
  Task<> Run();
  bool HasKilledIn(const std::string& group) const { return groups_.contains(group); }

 private:
  void KillLargest();

  std::set<std::string> groups_;  // By name.
};

}  // namespace bulkhead::guest
