#include "worker/pool/pools.h"

#include "base/log.h"
#include "templates/built_in.h"

namespace bulkhead {
namespace {

// Each holds its snapshot's memory. There is room for every built-in language.
constexpr size_t kMostLoadedTemplates = 12;

}  // namespace

Task<Pools::Key> Pools::KeyFor(const Tenant& tenant, std::string pinned, Resources size,
                               bool needs_microvm) {
  const auto loaded = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry.first.pinned == pinned && entry.first.is_usual;
  });
  Key usual;
  if (loaded != entries_.end()) {
    usual = loaded->first;
  } else {
    const TemplateDefinition found = co_await templates_.catalog().Definition(tenant, pinned);
    usual = {pinned, SizeOf(found.settings()).Or(DefaultSize(config_.worker())),
             &backends_.ForNewMachine(!found.portable())};
    usual.is_usual = true;
  }
  Key key{std::move(pinned), size.Or(usual.size),
          needs_microvm ? &backends_.ForNewMachine(true) : usual.backend};
  key.is_usual = key.size == usual.size && key.backend == usual.backend;
  co_return key;
}

Task<std::shared_ptr<SlotPool>> Pools::Open(const Tenant& tenant, std::string pinned,
                                            Progress progress) {
  Key key = co_await KeyFor(tenant, std::move(pinned), {}, /*needs_microvm=*/false);
  co_return co_await Open(tenant, std::move(key), std::move(progress));
}

Task<std::shared_ptr<SlotPool>> Pools::Open(const Tenant& tenant, Key key, Progress progress) {
  std::shared_ptr<Entry>& place = entries_[key];
  if (!place || place->failure) {
    PoolLimits limits = PoolLimitsOf(config_, TemplateReference::Parse(key.pinned).name.str());
    if (!key.is_usual) limits.least = 0;
    place.reset(new Entry{key, tenant, limits});

    place->keeper.Spawn(Keep(*place));
  }
  const std::shared_ptr<Entry> entry = place;
  for (; !entry->pool; co_await entry->news.Wait()) {
    if (entry->failure) throw Error(*entry->failure);
    if (progress) progress(entry->progress);
  }
  entry->last_use = Now();
  co_return entry->pool;
}

Task<SlotPool::Taken> Pools::Take(const Tenant& tenant, Key key, DriveFiles volumes,
                                  Interpreter interpreter) {
  key.volume_drives = !volumes.empty();
  key.is_usual &= volumes.empty();
  const std::shared_ptr<SlotPool> pool = co_await Open(tenant, key, {});
  co_return co_await pool->Take(std::move(volumes), interpreter);
}

void Pools::Dispose(std::shared_ptr<Machine> machine) {
  traffic_.foreground.NoteEnd(Now());
  traffic_.changed.Notify();
  disposals_.Spawn([machine = std::move(machine)] { return Sleep(Foreground::kTimeToDeliver); });
}

Task<> Pools::Keep(Entry& entry) {
  entry.failure = co_await Failure(Load(entry));
  entry.news.Notify();
  changed_.Notify();
  if (entry.failure) {
    LogWarning("cannot load a template",
               {{"template", entry.pinned}, {"error", entry.failure->what()}});
    co_return;
  }
  co_await All(entry.pool->Refill(), FollowTags(entry));
}

Task<> Pools::Load(Entry& entry) {
  const Progress progress = [&](const std::string& line) {
    LogInfo("preparing a template", {{"template", entry.pinned}, {"progress", line}});
    entry.progress = line;
    entry.news.Notify();
    changed_.Notify();
  };
  const TemplateDefinition definition =
      co_await templates_.Define(entry.tenant, entry.pinned, progress);
  entry.shared = definition.tenant() == kAllTenants;
  Blueprint blueprint = co_await templates_.Fetch(entry.tenant, definition);
  SetSize(blueprint.settings, entry.size);
  if (entry.volume_drives) blueprint.volume_drives = drives_.Blank();
  entry.pool = std::make_shared<SlotPool>(
      co_await entry.backend->Prepare(PinnedName(definition), std::move(blueprint), progress),
      folder_, traffic_, changed_);
  if (!entry.is_base()) entry.pool->sizer().NoteUse(Now());
  entry.progress.clear();
  entry.last_use = Now();
}

// When a tag moves on, its new version is loaded before this one gives up its slots. Jobs that were
// queued for this one still get it.
Task<> Pools::FollowTags(Entry& entry) {
  if (IsBuiltIn(entry.pinned) || entry.shared || !entry.is_usual) co_return;
  const auto reference = TemplateReference::Parse(entry.pinned);
  Bucket<TemplateRecord> names = templates_.catalog().names(entry.tenant);
  Mailbox<bool> moves;
  const auto watch = names.Watch(reference.name.str(), [&](const auto&) {
    if (moves.size() == 0) moves.Push(true);
  });
  for (std::set<std::string> ours;; co_await Within(1min, moves.Pop())) {
    const auto record = co_await Retry([&] { return names.Get(reference.name.str()); });
    const TemplateRecord tagged = record ? record->value : TemplateRecord();
    std::set<std::string> still_ours;
    for (const auto& [tag, target] : tagged.tags()) {
      if (target.version() == reference.version) {
        still_ours.insert(tag);
      } else if (ours.contains(tag)) {
        const TemplateReference successor{.name = reference.name, .version = target.version()};
        std::optional<std::shared_ptr<SlotPool>> heir;
        co_await Failure(StoreResult(Open(entry.tenant, successor.Pinned()), heir));
        if (heir) (*heir)->sizer() = entry.pool->sizer();
      }
    }
    if (!ours.empty() || !still_ours.empty()) entry.superseded = still_ours.empty();
    ours = std::move(still_ours);
    changed_.Notify();
  }
}

std::vector<Pools::Entry*> Pools::ByRecentUse() const {
  std::vector<Entry*> entries;
  entries.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) entries.push_back(entry.get());
  std::ranges::sort(entries, std::greater(), [](const Entry* entry) {
    return std::tuple(entry->is_base(), !entry->superseded, entry->last_use);
  });
  return entries;
}

void Pools::SetTargets(uint32_t slots) {
  for (Entry* entry : ByRecentUse()) {
    if (!entry->pool || entry->volume_drives) continue;
    entry->slots_wanted = entry->superseded ? 0 : entry->pool->sizer().Target(Now(), entry->limits);
    entry->pool->SetTarget(std::min(slots, entry->slots_wanted));
    slots -= entry->pool->target();
  }
}

void Pools::AddTo(Workload& workload) const {
  for (const auto& [key, entry] : entries_) {
    if (entry->slots_wanted == 0) continue;
    workload.slots_wanted += entry->slots_wanted;
    workload.refill_load = std::max(workload.refill_load, entry->pool->sizer().RefillLoad(Now()));
  }
}

std::vector<TemplateStatus> Pools::Status() const {
  std::vector<TemplateStatus> all;
  for (const auto& [key, entry] : entries_) {
    if (entry->failure || (entry->volume_drives && entry->pool)) continue;
    TemplateStatus& status = all.emplace_back();
    const auto reference = TemplateReference::Parse(entry->pinned);
    status.set_name(reference.name.str());
    status.set_version(reference.version);
    if (!reference.version.empty())
      status.set_tenant(entry->shared ? kAllTenants : entry->tenant.str());
    SetSize(*status.mutable_size(), entry->size);
    status.set_progress(entry->progress);
    status.set_ready(entry->pool ? entry->pool->ready() : 0);
    status.set_target(entry->pool ? entry->pool->target() : 0);
  }
  return all;
}

Task<> Pools::Tend() {
  const Duration keep_warm = config_.templates().keep_warm_ms() * 1ms;
  for (Time evicted_at = Now();; co_await Sleep(500ms)) {
    for (size_t rank = 0; const Entry* entry : ByRecentUse()) {
      const Duration patience = entry->superseded ? std::min<Duration>(keep_warm, 10s) : keep_warm;
      const bool has_floor = entry->limits.least > 0 && !entry->superseded;
      const bool unused = !has_floor && Now() - entry->last_use > patience;
      const bool stale = unused || ++rank > kMostLoadedTemplates;
      const bool idle = entry->failure || (stale && entry->pool.use_count() == 1);
      if (entry->is_base() || !idle) continue;
      entries_.erase(Key(*entry));
      changed_.Notify();
    }
    if (Now() - evicted_at < 2s) continue;
    co_await Failure(templates_.Evict());
    evicted_at = Now();
  }
}

}  // namespace bulkhead
