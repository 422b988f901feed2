#include "cli/commands/snapshot_names.h"

#include <ranges>

#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/sandbox_commands.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

Task<std::string> SnapshotIdOf(std::string word, std::string sandbox) {
  word = ToValidUtf8(word);
  if (word.empty() ||
      !co_await Failure(Ask<Snapshot>("GET", "/v1/snapshots/" + PercentEncode(word))))
    co_return word;
  if (!sandbox.empty()) {
    const auto own = co_await Ask<SnapshotList>("GET", SandboxPath(sandbox) + "/snapshots");
    for (const Snapshot& snapshot : std::views::reverse(own.snapshots())) {
      if (snapshot.name() == word && snapshot.kind() == Snapshot::MANUAL) co_return snapshot.id();
    }
  }
  const auto named =
      co_await Ask<SnapshotList>("GET", "/v1/snapshots?limit=10&name=" + PercentEncode(word));
  std::vector<std::string> all;
  for (const Snapshot& snapshot : named.snapshots()) all.push_back(snapshot.id());
  if (all.size() > 1) {
    Fail(Code::kConflict, "several snapshots are named {}; give an id: {}", Quote(word),
         Join(all, ", "));
  }
  co_return all.empty() ? word : all.front();
}

}  // namespace bulkhead
