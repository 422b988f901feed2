#include "api/caretaker.h"

#include "base/log.h"
#include "store/sandbox_state.h"

namespace bulkhead {
namespace {

class Caretaker {
 public:
  explicit Caretaker(System& system) : system_(system), store_(system.store) {}

  Task<> MakeRound() {
    alive_.clear();
    for (const Tenant& tenant : co_await store_.jobs.queue().Tenants()) {
      if (!seen_.contains(tenant)) co_await system_.AddTenant(tenant);
      for (StoredSandbox& record : co_await store_.sandboxes.records(tenant).After(seen_[tenant])) {
        seen_[tenant] = record.revision;
        const SandboxKey key{tenant, SandboxId(record->sandbox().id())};
        watched_.insert_or_assign(key, Watched{std::move(record)});
      }
    }
    for (auto entry = watched_.begin(); entry != watched_.end();) {
      entry =
          co_await Attend(entry->first, entry->second) ? std::next(entry) : watched_.erase(entry);
    }
  }

 private:
  struct Watched {
    StoredSandbox record;
    Time since = Now();
  };

  // Whether it needs watching until its record changes.
  Task<bool> Attend(const SandboxKey& key, const Watched& watched) {
    const Sandbox& sandbox = watched.record->sandbox();
    if (sandbox.state() == Sandbox::DELETED) {
      // It stays a while, so that a slow writer's compare-and-set has something to fail on.
      if (Now() - watched.since < 10min) co_return true;
      co_await store_.sandboxes.records(key.tenant).Erase(watched.record.revision);
      co_return false;
    }
    const bool running = sandbox.state() == Sandbox::RUNNING;
    const bool mortal = sandbox.has_expires_at() && !sandbox.pause_on_expiry() &&
                        !sandbox.frozen() && sandbox.resume_ttl_ms() == 0;
    if (!running && mortal && HasExpired(sandbox, WallNow())) {
      Start(key, &Caretaker::Expire);
    } else if (running ? !co_await IsAlive(watched.record->worker())
                       : watched.record->resume_wanted()) {
      Start(key, &Caretaker::Recover);
    }
    co_return running || mortal || watched.record->resume_wanted();
  }

  Task<bool> IsAlive(const WorkerId& worker) {
    if (!alive_.contains(worker.instance()))
      alive_[worker.instance()] = co_await store_.leases.IsHeld(worker);
    co_return alive_[worker.instance()];
  }

  Task<> Recover(const SandboxKey& key) { return system_.sandboxes.Recover(key); }
  Task<> Expire(const SandboxKey& key) {
    if (HasExpired(co_await system_.sandboxes.Get(key), WallNow()))
      co_await system_.sandboxes.Delete(key);
  }

  // What does not fit in this round is started in a later one.
  void Start(const SandboxKey& key, Task<> (Caretaker::*chore)(const SandboxKey&)) {
    constexpr size_t kAtOnce = 8;
    if (busy_.size() == kAtOnce || !busy_.insert(key).second) return;
    chores_.Spawn([=, this]() -> Task<> {
      const auto error = co_await Failure((this->*chore)(key));
      if (error && error->code() != Code::kNotFound) {
        Log(error->transient() ? LogLevel::kDebug : LogLevel::kWarning,
            "cannot look after a sandbox", {{"sandbox", key.id.str()}, {"error", error->what()}});
      }
      busy_.erase(key);
    });
  }

  System& system_;
  Store& store_;
  std::map<Tenant, uint64_t> seen_;  // The last revision.
  std::map<SandboxKey, Watched> watched_;
  std::map<std::string, bool> alive_;  // By worker instance, within a round.
  std::set<SandboxKey> busy_;
  TaskSet chores_;
};

}  // namespace

Task<> RunCaretaker(System& system) {
  Caretaker caretaker(system);
  for (;; co_await Sleep(1s)) {
    if (const auto error = co_await Failure(caretaker.MakeRound())) {
      LogWarning("cannot look after sandboxes", {{"error", error->what()}});
    }
  }
}

}  // namespace bulkhead
