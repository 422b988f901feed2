#include "worker/backends/microvm/vmm.h"

#include <algorithm>

#include "base/async/combinators.h"

namespace bulkhead {

Task<> Explained(Vm& vm, Task<> step) {
  if (const auto error = co_await Failure(std::move(step)))
    Fail(Code::kInternal, "cannot start a VM: {}: {}", error->what(), vm.LastWords());
}

Vmm* Vmm::ThatRestores(std::string_view snapshot_fingerprint) {
  if (snapshot_fingerprint == fingerprint() ||
      std::ranges::count(earlier_fingerprints(), snapshot_fingerprint) > 0) {
    return this;
  }
  return understudy_ ? understudy_->ThatRestores(snapshot_fingerprint) : nullptr;
}

std::vector<std::string> Vmm::Restorable() const {
  auto fingerprints = understudy_ ? understudy_->Restorable() : std::vector<std::string>();
  fingerprints.push_back(fingerprint());
  std::ranges::move(earlier_fingerprints(), std::back_inserter(fingerprints));
  return fingerprints;
}

}  // namespace bulkhead
