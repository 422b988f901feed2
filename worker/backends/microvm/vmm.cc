#include "worker/backends/microvm/vmm.h"

#include <algorithm>

#include "base/async/combinators.h"

namespace bulkhead {

Task<> Explained(Vm& vm, Task<> step) {
  if (const auto error = co_await Failure(std::move(step)))
    Fail(Code::kInternal, "cannot start a VM: {}: {}", error->what(), vm.LastWords());
}

std::vector<std::string> Vmm::Restorable() const {
  std::vector<std::string> fingerprints = earlier_fingerprints();
  fingerprints.push_back(fingerprint());
  return fingerprints;
}

}  // namespace bulkhead
