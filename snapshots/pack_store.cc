#include "snapshots/pack_store.h"

#include <algorithm>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr const char* kLedgerKey = "ledger";
constexpr int kLongestLog = 256;

void AddToLog(PackLedger::Log& log, const PackId& pack) {
  log.set_count(log.count() + 1);
  log.add_latest(std::string(BytesOf(pack)));
  if (log.latest_size() > kLongestLog) log.mutable_latest()->DeleteSubrange(0, 1);
}

}  // namespace

PackLocation::PackLocation(std::string whole, std::optional<Versioned<PackRemains>> remains)
    : blob_(std::move(whole)) {
  if (!remains) {
    kept_.push_back({{0, UINT32_MAX}, 0});
    return;
  }
  const PackRemains& record = remains->value;
  blob_ = record.blob();
  revision_ = remains->revision;
  uint64_t at = 0;
  for (int i = 0; i < std::min(record.offsets_size(), record.lengths_size());
       at += record.lengths(i++))
    kept_.push_back({{record.offsets(i), record.lengths(i)}, at});
}

std::optional<uint64_t> PackLocation::Find(Extent part) const {
  const auto after = std::ranges::upper_bound(kept_, part.offset, {},
                                              [](const Kept& each) { return each.part.offset; });
  if (after == kept_.begin()) return std::nullopt;
  const auto& [kept, at] = *std::prev(after);
  if (part.offset + part.length > kept.offset + kept.length) return std::nullopt;
  return at + part.offset - kept.offset;
}

Task<PackLocation> PackStore::Locate(PackId pack) const {
  co_return PackLocation(Whole(pack).blob(), co_await remains().Get(pack.name()));
}

Task<bool> PackStore::Compact(PackId pack, PackLocation from, std::vector<Extent> parts) const {
  const std::string before = co_await blobs().Get(from.blob());
  PackRemains record;
  record.set_blob(Format("{}.{}-{}", Whole(pack).blob(), from.revision(), RandomHex(4)));
  std::string after;
  for (const Extent& part : parts) {
    const std::optional<uint64_t> at = from.Find(part);
    if (!at || *at + part.length > before.size()) co_return false;
    after.append(before, *at, part.length);
    record.add_offsets(part.offset);
    record.add_lengths(part.length);
  }
  co_await blobs().Put(record.blob(), std::move(after));
  const bool won = (co_await remains().TryPut(pack.name(), record, from.revision())).has_value();
  co_await blobs().Remove(won ? from.blob() : record.blob());
  co_return won;
}

// The name of remains has the revision that they were to replace. Those that may still do so stay.
bool PackStore::IsSuperseded(const std::string& blob, const PackLocation& present) const {
  const std::string_view suffix = Cut(std::string_view(blob).substr(folder().size()), '.').second;
  return blob != present.blob() &&
         ParseNumber<uint64_t>(Cut(suffix, '-').first).value_or(0) < present.revision();
}

Task<> PackStore::Remove(PackId pack, std::string blob) const {
  if (blob != Whole(pack).blob()) {
    if (const auto record = co_await remains().Get(pack.name()))
      co_await remains().Erase(record->revision);
  }
  co_await blobs().Remove(blob);
}

Task<PackLedger> PackStore::ReadLedger() const {
  Bucket<PackLedger> bucket = ledger();
  const auto found = co_await Retry([&] { return bucket.Get(kLedgerKey); }, 10s);
  co_return found ? found->value : PackLedger();
}

Task<> PackStore::Condemn(std::vector<PackId> packs) const {
  co_await ChangeLedger([&](PackLedger& changed) {
    for (const PackId& pack : packs) AddToLog(*changed.mutable_condemned(), pack);
    return true;
  });
}

Task<> PackStore::NoteDamage(PackId pack) const {
  co_await Failure(ChangeLedger([&](PackLedger& changed) {
    if (std::ranges::count(changed.damaged().latest(), BytesOf(pack)) > 0) return false;
    LogError("a pack of snapshots is damaged or missing", {{"pack", Whole(pack).blob()}});
    AddToLog(*changed.mutable_damaged(), pack);
    return true;
  }));
}

Task<> PackStore::ChangeLedger(std::function<bool(PackLedger&)> change) const {
  Bucket<PackLedger> bucket = ledger();
  co_await bucket.Update(kLedgerKey, co_await bucket.GetOrEmpty(kLedgerKey), change);
}

std::optional<std::vector<PackId>> LoggedSince(const PackLedger::Log& log, uint64_t count) {
  if (std::cmp_greater(log.count() - count, log.latest_size())) return std::nullopt;
  std::vector<PackId> packs(log.count() - count);
  std::transform(log.latest().end() - std::ssize(packs), log.latest().end(), packs.begin(),
                 FromBytes<PackId>);
  return packs;
}

bool IsSuspect(const SnapshotContent& content, const PackLedger& ledger) {
  const auto damaged = LoggedSince(ledger.damaged(), content.damage_seen());
  return !damaged || std::ranges::any_of(*damaged, [&](const PackId& pack) {
    return std::ranges::count(content.families(), pack.family) > 0;
  });
}

}  // namespace bulkhead
