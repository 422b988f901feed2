#include "cli/commands/snapshot_names.h"

#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

Task<std::string> SnapshotIdOf(std::string word, std::string sandbox) {
  word = ToValidUtf8(word);
  if (word.empty() ||
      !co_await Failure(Ask<Snapshot>("GET", "/v1/snapshots/" + PercentEncode(word))))
    co_return word;
  std::vector<std::string> own;
  std::vector<std::string> all;
  const auto list = co_await Ask<SnapshotList>("GET", "/v1/snapshots");
  for (const Snapshot& snapshot : list.snapshots()) {
    if (snapshot.name() != word || snapshot.kind() != Snapshot::MANUAL) continue;
    all.push_back(snapshot.id());
    if (snapshot.sandbox_id() == sandbox) own.push_back(snapshot.id());
  }
  if (!own.empty()) co_return own.back();
  if (all.size() > 1) {
    all.resize(std::min<size_t>(all.size(), 10));
    Fail(Code::kConflict, "several snapshots are named {}; give an id: {}", Quote(word),
         Join(all, ", "));
  }
  co_return all.empty() ? word : all.front();
}

}  // namespace bulkhead
