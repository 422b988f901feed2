#include "api/client/sandbox_family.h"

namespace bulkhead {

Task<SandboxFamily> FamilyOf(System& system, const SandboxKey& key) {
  constexpr size_t kMostMembers = 100;
  co_await system.sandboxes.Get(key);
  SandboxFamily family;
  std::vector<std::string> members = {key.id.str()};
  const auto meet = [&](const std::string& id) {
    if (!SandboxId::IsValid(id) || std::ranges::count(members, id) > 0) return;
    if (members.size() == kMostMembers) return family.set_truncated(true);
    members.push_back(id);
  };
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
  for (size_t next = 0; next < members.size(); ++next) {
    const SandboxId id(members[next]);
    if (const auto record = co_await system.FindSandbox(key.tenant, id.str())) {
      Sandbox& member = *family.add_sandboxes();
      member.set_id(id.str());
      member.set_state(record->sandbox().state());
      member.set_snapshot_id(record->sandbox().snapshot_id());
    }
    for (const auto& record : co_await system.snapshots.List(key.tenant, id)) {
      if (!IsVisible(record.value)) continue;
      *family.add_snapshots() = record->snapshot();
      meet(OwnerOfSnapshot(record->snapshot().parent_id()));
    }
    const SandboxList copies = co_await system.sandboxes.List(
        key.tenant, {.copied_from = id.str(), .limit = kMostMembers});
    for (const Sandbox& copy : copies.sandboxes()) meet(copy.id());
  }
  co_return family;
}

}  // namespace bulkhead
