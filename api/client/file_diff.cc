#include "api/client/file_diff.h"

#include "base/text/utf8.h"

namespace bulkhead {
namespace {

// Of a snapshot's copy, whose programs would go on changing files, or else of the sandbox itself.
Task<guest::Marks> Survey(SandboxClient& sandboxes, const SandboxKey& key,
                          std::optional<std::string> snapshot_id, MemoryAccount account,
                          AnswerMemory& memory) {
  guest::Request request;
  request.set_survey(true);
  request.set_stop_programs(snapshot_id.has_value());
  Task<WorkerAnswer> way = snapshot_id ? sandboxes.ReachAgentOfSnapshot(key, *snapshot_id)
                                       : sandboxes.ReachAgent(key, Approach::kLook);
  AgentCall call = co_await AgentCall::Start(co_await way, request, std::move(account));
  co_return (co_await call.Gather(memory)).marks();
}

}  // namespace

FileChangeList CompareMarks(const guest::Marks& before, const guest::Marks& after) {
  std::map<std::string, std::array<const guest::Mark*, 2>> by_path;
  for (const guest::Mark& mark : before.marks()) by_path[mark.path()][0] = &mark;
  for (const guest::Mark& mark : after.marks()) by_path[mark.path()][1] = &mark;

  FileChangeList list;
  for (const auto& [path, marks] : by_path) {
    const auto [then, now] = marks;
    // Where one side has no mark, it shows what the image has.
    const bool in_image = (then ? then : now)->in_image();
    const bool existed = then ? !then->hides() : in_image;
    const bool exists = now ? !now->hides() : in_image;
    const bool folder = (!then || then->folder()) && (!now || now->folder());
    const bool same = then && now && then->stamp() == now->stamp();
    if (existed == exists && (!exists || folder || same)) continue;
    FileChange& change = *list.add_changes();
    change.set_path(ToValidUtf8(path));
    change.set_kind(!existed  ? FileChange::ADDED
                    : !exists ? FileChange::REMOVED
                              : FileChange::MODIFIED);
  }
  return list;
}

Task<FileChangeList> DiffSince(SandboxClient& sandboxes, const SandboxKey& key,
                               const std::string& snapshot_id, const MemoryAccount& account) {
  const Sandbox sandbox = co_await sandboxes.Get(key);
  std::optional<std::string> paused_at;
  if (sandbox.state() == Sandbox::PAUSED) paused_at = sandbox.snapshot_id();
  AnswerMemory for_before(account);
  AnswerMemory for_after(account);
  std::optional<guest::Marks> before;
  std::optional<guest::Marks> after;
  co_await All(StoreResult(Survey(sandboxes, key, snapshot_id, account, for_before), before),
               StoreResult(Survey(sandboxes, key, paused_at, account, for_after), after));
  co_return CompareMarks(*before, *after);
}

}  // namespace bulkhead
