#include "dispatcher/sandbox_recovery.h"

#include "base/log.h"
#include "base/text/text.h"
#include "dispatcher/retry_queue.h"
#include "model/sandbox_state.h"

namespace bulkhead {
namespace {

bool IsToBeResumed(const SandboxRecord& record) {
  return StateOf(record) == SandboxState::kDisplaced && Allows(record, SandboxStep::kWake);
}

bool IsToBeDeleted(const Sandbox& sandbox) {
  return sandbox.state() == Sandbox::PAUSED && ExpiresWhilePaused(sandbox) &&
         HasExpired(sandbox, WallNow());
}

class SandboxRecovery {
 public:
  SandboxRecovery(Store& store, Fleet& fleet) : store_(store), fleet_(fleet) {}

  Task<> Scan() {
    for (const Tenant& tenant : std::exchange(deleted_, {})) {
      seen_.erase(tenant);
      std::erase_if(watched_, [&](const auto& each) { return each.first.tenant == tenant; });
    }
    for (const Tenant& tenant : co_await TenantsToRead()) {
      if (const auto error = co_await Failure(ReadChanges(tenant))) {
        if (!store_.nats.connected()) throw Error(*error);
        LogWarning("cannot read a tenant's sandboxes",
                   {{"tenant", tenant.str()}, {"error", error->what()}});
      }
    }
    alive_.clear();
    for (auto entry = watched_.begin(); entry != watched_.end();) {
      const bool keep = co_await CheckSandbox(entry->first, entry->second);
      entry = keep ? std::next(entry) : watched_.erase(entry);
    }
    recoveries_.StartWhatIsDue();
    expiries_.StartWhatIsDue();
  }

 private:
  struct Watched {
    StoredSandbox record;
    Time since = Now();
  };

  // Those that are new or have news, and a few of the others in turn, since news can be missed.
  Task<std::set<Tenant>> TenantsToRead() {
    constexpr size_t kInTurn = 50;
    if (unvisited_.empty()) unvisited_ = co_await store_.jobs.queue().Tenants();
    std::set<Tenant> tenants = std::exchange(with_news_, {});
    for (const Tenant& tenant : unvisited_) {
      if (!seen_.contains(tenant)) tenants.insert(tenant);
    }
    for (size_t i = 0; i < kInTurn && !unvisited_.empty(); ++i, unvisited_.pop_back())
      tenants.insert(unvisited_.back());
    co_return tenants;
  }

  Task<> ReadChanges(const Tenant& tenant) {
    for (StoredSandbox& record : co_await store_.sandboxes.records(tenant).After(seen_[tenant])) {
      if (store_.tenants.IsBeingDeleted(tenant)) break;
      seen_[tenant] = record.revision;
      const SandboxKey key{tenant, SandboxId(record->sandbox().id())};
      watched_.insert_or_assign(key, Watched{std::move(record)});
    }
  }

  // Whether it needs watching until its record changes.
  Task<bool> CheckSandbox(const SandboxKey& key, const Watched& watched) {
    const Sandbox& sandbox = watched.record->sandbox();
    if (sandbox.state() == Sandbox::DELETED) {
      // It stays a while, so that a slow writer's compare-and-set has something to fail on.
      if (Now() - watched.since < 10min) co_return true;
      Bucket<SandboxRecord> records = store_.sandboxes.records(key.tenant);
      co_return (co_await Failure(records.Erase(watched.record.revision))).has_value();
    }
    const bool running = sandbox.state() == Sandbox::RUNNING;
    const bool wanted = IsToBeResumed(watched.record.value);
    if (IsToBeDeleted(sandbox)) {
      expiries_.Want(key);
    } else if (running ? !co_await IsAlive(watched.record->worker())
                       : wanted && store_.quotas.IsActive(key.tenant)) {
      recoveries_.Want(key);
    }
    co_return running || wanted || ExpiresWhilePaused(sandbox);
  }

  Task<bool> IsAlive(const WorkerId& worker) {
    if (!alive_.contains(worker.instance()))
      alive_[worker.instance()] = co_await store_.leases.IsHeld(worker);
    co_return alive_[worker.instance()];
  }

  Task<> Recover(SandboxKey key) {
    const StoredSandbox record = co_await store_.sandboxes.GetCurrent(key);
    if (IsToBeResumed(record.value)) co_await fleet_.Resume(key, record, {});
  }

  Task<> Expire(SandboxKey key) {
    const StoredSandbox record = co_await store_.sandboxes.Get(key);
    if (!IsToBeDeleted(record->sandbox())) co_return;
    co_await store_.sandboxes.Change(
        key, record, SandboxEvent::DELETED,
        [](SandboxRecord& expired) { Apply(expired, SandboxStep::kDelete); });
    SnapshotCatalog catalog(store_);
    co_await Failure(catalog.Abandon(key, WallNow()));  // Or else the next sweep does.
  }

  void NoteEvent(const NatsMessage& event) {
    const std::string_view tenant = Split(event.subject, '.').at(2);
    if (Tenant::IsValid(tenant)) with_news_.emplace(tenant);
  }

  Store& store_;
  Fleet& fleet_;
  std::vector<Tenant> unvisited_;
  std::set<Tenant> with_news_;
  std::map<Tenant, uint64_t> seen_;  // The last revision.
  std::map<SandboxKey, Watched> watched_;
  std::map<std::string, bool> alive_;  // By worker instance, within a round.
  RetryQueue recoveries_{"recover", [this](const auto& key) { return Recover(key); }};
  RetryQueue expiries_{"expire", [this](const auto& key) { return Expire(key); }};
  std::set<Tenant> deleted_;
  const std::shared_ptr<Tenants::Listener> deletions_ =
      store_.tenants.OnDeletion([this](const Tenant& tenant) { deleted_.insert(tenant); });
  Nats::Subscription events_ = store_.nats.Subscribe(
      "bulkhead.sandboxes.*.*", [this](const NatsMessage& event) { NoteEvent(event); });
};

}  // namespace

Task<> RunSandboxRecovery(Store& store, Fleet& fleet) {
  SandboxRecovery recovery(store, fleet);
  for (;; co_await Sleep(1s)) {
    if (const auto error = co_await Failure(recovery.Scan())) {
      LogWarning("cannot look after sandboxes", {{"error", error->what()}});
    }
  }
}

}  // namespace bulkhead
