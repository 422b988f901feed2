// A real `bash main.sh` that was started before the template's snapshot, and is held by its
// BASH_ENV just before it would open main.sh.
#pragma once

#include "guest/languages/parked_process.h"

namespace bulkhead::guest {

class ParkedBash {
 public:
  // Does nothing in an image whose bash is missing, older than 5.1, or not as it usually starts.
  Task<> Start();
  // Lets it go on as the spec's program. Null for any other, or one with arguments or variables.
  Task<std::unique_ptr<UserProcess>> Release(const ProcessSpec& spec);
  void Dismiss() { bash_ = {}; }

 private:
  ParkedProcess bash_;
};

}  // namespace bulkhead::guest
