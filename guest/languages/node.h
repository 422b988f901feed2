// A real `node main.js`, held by park.js just before it would open main.js.
//
// Node cannot be made to reseed, so this one is not in the template's snapshot. Each VM that is to
// have one starts its own, while it waits in the pool.
#pragma once

#include "guest/languages/parked_process.h"

namespace bulkhead::guest {

class ParkedNode {
 public:
  // Does nothing in an image whose Node is missing, older than 16.6, or given NODE_OPTIONS.
  Task<> Start();
  // Throws kNotFound if none is parked, and kInvalidArgument if the code is something else.
  Task<> RequireCommonJs(const std::string& code);
  // Lets it go on as the spec's program. Null if that has to be started afresh.
  Task<std::unique_ptr<UserProcess>> Release(const ProcessSpec& spec,
                                             const std::vector<Path>& input_files);
  void Dismiss() { node_ = {}; }

 private:
  ParkedProcess node_;
};

}  // namespace bulkhead::guest
