// The kinds of backend. A machine's files can be booted by any backend of its kind, whereas its
// memory needs the very one that saved it.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

constexpr std::string_view kMicroVm = "microvm";

inline std::string IsolationOf(const SnapshotNeeds& needs) {
  return needs.isolation().empty() ? std::string(kMicroVm) : needs.isolation();
}

// For a spec that has "requireMicrovm", but names a sandbox or a snapshot.
inline void RequireMicroVm(std::string_view isolation) {
  if (isolation == kMicroVm) return;
  Fail(Code::kConflict, R"("requireMicrovm" is set, but that sandbox or snapshot is on {})",
       isolation);
}

}  // namespace bulkhead
