#include "api/sandbox_recovery.h"

#include "api/retry_queue.h"
#include "base/log.h"
#include "base/text/text.h"
#include "model/sandbox_state.h"

namespace bulkhead {
namespace {

class SandboxRecovery {
 public:
  explicit SandboxRecovery(System& system) : system_(system), store_(system.store) {}

  Task<> MakeRound() {
    for (const Tenant& tenant : co_await TenantsToRead()) {
      if (const auto error = co_await Failure(ReadChanges(tenant))) {
        if (!store_.nats.connected()) throw Error(*error);
        LogWarning("cannot read a tenant's sandboxes",
                   {{"tenant", tenant.str()}, {"error", error->what()}});
      }
    }
    alive_.clear();
    for (auto entry = watched_.begin(); entry != watched_.end();) {
      const bool keep = co_await Attend(entry->first, entry->second);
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
      seen_[tenant] = record.revision;
      const SandboxKey key{tenant, SandboxId(record->sandbox().id())};
      watched_.insert_or_assign(key, Watched{std::move(record)});
    }
  }

  // Whether it needs watching until its record changes.
  Task<bool> Attend(const SandboxKey& key, const Watched& watched) {
    const Sandbox& sandbox = watched.record->sandbox();
    if (sandbox.state() == Sandbox::DELETED) {
      // It stays a while, so that a slow writer's compare-and-set has something to fail on.
      if (Now() - watched.since < 10min) co_return true;
      Bucket<SandboxRecord> records = store_.sandboxes.records(key.tenant);
      co_return (co_await Failure(records.Erase(watched.record.revision))).has_value();
    }
    const bool running = sandbox.state() == Sandbox::RUNNING;
    const bool mortal = sandbox.has_expires_at() && !sandbox.pause_on_expiry() &&
                        !sandbox.frozen() && sandbox.resume_ttl_ms() == 0;
    if (!running && mortal && HasExpired(sandbox, WallNow())) {
      expiries_.Want(key);
    } else if (running ? !co_await IsAlive(watched.record->worker())
                       : watched.record->resume_wanted()) {
      recoveries_.Want(key);
    }
    co_return running || mortal || watched.record->resume_wanted();
  }

  Task<bool> IsAlive(const WorkerId& worker) {
    if (!alive_.contains(worker.instance()))
      alive_[worker.instance()] = co_await store_.leases.IsHeld(worker);
    co_return alive_[worker.instance()];
  }

  Task<> Expire(SandboxKey key) {
    if (HasExpired(co_await system_.sandboxes.Get(key), WallNow()))
      co_await system_.sandboxes.Delete(key);
  }

  void NoteEvent(const NatsMessage& event) {
    const std::string_view tenant = Split(event.subject, '.').at(2);
    if (Tenant::IsValid(tenant)) with_news_.emplace(tenant);
  }

  System& system_;
  Store& store_;
  std::vector<Tenant> unvisited_;
  std::set<Tenant> with_news_;
  std::map<Tenant, uint64_t> seen_;  // The last revision.
  std::map<SandboxKey, Watched> watched_;
  std::map<std::string, bool> alive_;  // By worker instance, within a round.
  RetryQueue recoveries_{"recover",
                         [this](const auto& key) { return system_.sandboxes.Recover(key); }};
  RetryQueue expiries_{"expire", [this](const auto& key) { return Expire(key); }};
  Nats::Subscription events_ = store_.nats.Subscribe(
      "bulkhead.sandboxes.*.*", [this](const NatsMessage& event) { NoteEvent(event); });
};

}  // namespace

Task<> RunSandboxRecovery(System& system) {
  SandboxRecovery recovery(system);
  for (;; co_await Sleep(1s)) {
    if (const auto error = co_await Failure(recovery.MakeRound())) {
      LogWarning("cannot look after sandboxes", {{"error", error->what()}});
    }
  }
}

}  // namespace bulkhead
