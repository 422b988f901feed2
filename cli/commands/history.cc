#include "cli/commands/history.h"

#include <map>

#include "base/messages.h"
#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

class FamilyTree {
 public:
  FamilyTree(const SnapshotList& all, const Sandbox& sandbox, WallTime now)
      : sandbox_(sandbox), now_(now) {
    std::map<std::string, const Snapshot*> root_of;
    for (const Snapshot& snapshot : all.snapshots()) {
      const auto parent = root_of.find(snapshot.parent_id());
      if (parent != root_of.end()) children_[snapshot.parent_id()].push_back(&snapshot);
      const Snapshot* const root = parent == root_of.end() ? &snapshot : parent->second;
      root_of[snapshot.id()] = root;
      if (snapshot.sandbox_id() == sandbox.id() && std::ranges::find(roots_, root) == roots_.end())
        roots_.push_back(root);
    }
  }

  std::string Draw() {
    for (const Snapshot* root : roots_) DrawLine(root, "", "");
    return Table(rows_);
  }

 private:
  void DrawLine(const Snapshot* snapshot, std::string lead, const std::string& indent) {
    for (; snapshot; lead = indent) {
      const bool is_head = snapshot->id() == sandbox_.snapshot_id();
      rows_.push_back({lead + (is_head ? "● " : "○ ") + snapshot->id(),
                       ToLower(Snapshot::Kind_Name(snapshot->kind())),
                       Age(FromTimestamp(snapshot->created_at()), now_),
                       Format("+{:.1f} MiB", snapshot->stored_bytes() / (1 << 20)),
                       snapshot->name()});
      // The line goes on with the sandbox's own latest child.
      const Snapshot* next = nullptr;
      for (const Snapshot* child : children_[snapshot->id()]) {
        if (child->sandbox_id() == snapshot->sandbox_id()) next = child;
      }
      std::vector<const Snapshot*> branches = children_[snapshot->id()];
      std::erase(branches, next);
      for (const Snapshot* branch : branches) {
        const bool last = !next && branch == branches.back();
        DrawLine(branch, indent + (last ? "└─" : "├─"), indent + (last ? "  " : "│ "));
      }
      snapshot = next;
    }
  }

  const Sandbox& sandbox_;
  const WallTime now_;
  std::vector<const Snapshot*> roots_;
  std::map<std::string, std::vector<const Snapshot*>> children_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace

Task<SnapshotList> ReadAllSnapshots() {
  const auto pages =
      co_await AskForPages<SnapshotList>("/v1/snapshots?", INT_MAX, &SnapshotList::snapshots_size);
  std::map<std::pair<WallTime, std::string>, Snapshot> by_age;  // One may have come twice.
  for (const Snapshot& snapshot : pages.snapshots())
    by_age[{FromTimestamp(snapshot.created_at()), snapshot.id()}] = snapshot;
  SnapshotList all;
  for (auto& [age, snapshot] : by_age) *all.add_snapshots() = std::move(snapshot);
  co_return all;
}

std::string DrawHistory(const SnapshotList& all, const Sandbox& sandbox, WallTime now) {
  return FamilyTree(all, sandbox, now).Draw();
}

}  // namespace bulkhead
