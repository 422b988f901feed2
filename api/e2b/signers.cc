#include "api/e2b/signers.h"

#include "api/client/sandbox_tokens.h"

namespace bulkhead::e2b {
namespace {

constexpr size_t kTriesAtOnce = 1024;
constexpr Duration kPauseAfterTries = 20ms;
// Erasing an entry leaves no trace to catch up with, so the copies are made anew now and then.
constexpr Duration kLifeOfCopies = 10min;

}  // namespace

struct Signers::Copies {
  void Add(Versioned<DirectoryEntry> entry) {
    if (entry.revision <= last_entry) return;
    entries.erase(std::exchange(revisions[entry->id()], entry.revision));
    last_entry = entry.revision;
    entries[entry.revision] = std::move(entry.value);
  }

  void Add(const Versioned<KeyRecord>& record) {
    if (record.revision <= last_key) return;
    last_key = record.revision;
    const Caller caller = Caller::Of(record.value);
    std::vector<Caller>& own = holders[caller.tenant];
    std::erase_if(own, [&](const Caller& each) { return each.key_id == caller.key_id; });
    if (!record->revoked()) own.push_back(caller);
  }

  std::optional<Signer> Try(const DirectoryEntry& entry, const Signs& signs, size_t& tries) const {
    ++tries;
    for (const auto& [name, seed] : entry.seeds()) {
      if (seed.empty()) continue;
      const SandboxKey key{Tenant(name), SandboxId(entry.id())};
      if (signs(seed)) return Signer{key};
      if (!holders.contains(key.tenant)) continue;
      for (const Caller& holder : holders.at(key.tenant)) {
        ++tries;
        if (signs(DeriveToken(seed, holder))) return Signer{key, holder.key_id};
      }
    }
    return std::nullopt;
  }

  std::map<uint64_t, DirectoryEntry, std::greater<>> entries;  // By revision, so newest first.
  std::map<std::string, uint64_t> revisions;                   // By sandbox id.
  std::map<Tenant, std::vector<Caller>> holders;
  uint64_t last_entry = 0;
  uint64_t last_key = 0;
};

Task<std::optional<Signers::Signer>> Signers::Find(std::optional<std::string> sandbox_id,
                                                   const Signs& signs) {
  co_await WithDeadline(10s, "reading the sandboxes' records", loaded_.Wait());
  const std::shared_ptr<Copies> copies = copies_;
  co_await CatchUp(*copies);
  if (!sandbox_id) co_return co_await Search(*copies, signs);
  const auto revision = copies->revisions.find(*sandbox_id);
  if (revision == copies->revisions.end()) co_return std::nullopt;
  size_t tries = 0;
  co_return copies->Try(copies->entries.at(revision->second), signs, tries);
}

Task<std::optional<Signers::Signer>> Signers::Search(const Copies& copies, const Signs& signs) {
  Semaphore::Permit place;
  Semaphore::Permit turn;
  size_t tries = 0;
  for (auto next = copies.entries.begin(); next != copies.entries.end();) {
    const uint64_t revision = next->first;
    if (auto signer = copies.Try(next->second, signs, tries)) co_return signer;
    if (tries >= kTriesAtOnce) {
      if (!place && places_.available() == 0)
        Fail(Code::kExhausted, "too many signatures are being checked; try again");
      if (!place) place = co_await places_.Acquire();
      if (!turn) turn = co_await turn_.Acquire();
      co_await Sleep(kPauseAfterTries * (std::exchange(tries, 0) / kTriesAtOnce));
    }
    next = copies.entries.upper_bound(revision);
  }
  co_return std::nullopt;
}

// So that no request finds much to catch up with.
Task<> Signers::KeepCurrent() {
  const auto use_new_copies = [this]() -> Task<> {
    co_await system_.directory.AwaitComplete();
    const auto copies = std::make_shared<Copies>();
    if (const auto own = system_.callers.Operator()) copies->holders[own->tenant] = {*own};
    co_await CatchUp(*copies);
    copies_ = copies;
    loaded_.Set();
    for (const Stopwatch age; age.Elapsed() < kLifeOfCopies;) {
      co_await Sleep(2s);
      co_await Failure(CatchUp(*copies));
    }
  };
  for (;;) {
    if (co_await Failure(use_new_copies())) co_await Sleep(1s);
  }
}

Task<> Signers::CatchUp(Copies& copies) {
  for (auto& entry : co_await system_.directory.entries().After(copies.last_entry))
    copies.Add(std::move(entry));
  for (const auto& key : co_await system_.store.keys.ChangedAfter(copies.last_key)) copies.Add(key);
}

}  // namespace bulkhead::e2b
