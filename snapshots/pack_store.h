// One tenant's packs: where each is now, and the ledger of those that are condemned or damaged.
//
// A pack of which little is needed is replaced by its remains, which a record in JetStream
// describes. So no reference to a chunk ever has to change.
#pragma once

#include <span>

#include "schemas/sandbox_store.pb.h"
#include "snapshots/pack.h"
#include "store/store.h"

namespace bulkhead {

// The blob that holds a pack, or what is left of it.
class PackLocation {
 public:
  PackLocation(std::string whole, std::optional<Versioned<PackRemains>> remains);

  const std::string& blob() const { return blob_; }
  uint64_t revision() const { return revision_; }  // Of the remains. 0 if it is whole.
  // Where a part of the pack is in that blob, if it is.
  std::optional<uint64_t> Find(Extent part) const;

 private:
  struct Kept {
    Extent part;
    uint64_t at;
  };

  std::string blob_;
  uint64_t revision_ = 0;
  std::vector<Kept> kept_;
};

class PackStore {
 public:
  PackStore(Store& store, Tenant tenant) : store_(store), tenant_(std::move(tenant)) {}

  const Tenant& tenant() const { return tenant_; }
  BlobStore& blobs() const { return *store_.blobs; }
  std::string folder() const { return "chunks/" + tenant_.str(); }
  Task<> EnsureIfPresent() const { co_await ledger().EnsureIfPresent(); }

  PackLocation Whole(const PackId& pack) const {
    return {Format("{}/{}", folder(), pack.name()), std::nullopt};
  }
  Task<PackLocation> Locate(PackId pack) const;
  // Replaces the pack, as it is `from`, by these parts of it. False if another was quicker.
  Task<bool> Compact(PackId pack, PackLocation from, std::vector<Extent> parts) const;
  // Whether a blob of this pack is one that no reader will ever be led to.
  bool IsSuperseded(const std::string& blob, const PackLocation& present) const;
  Task<> Remove(PackId pack, std::string blob) const;

  Task<PackLedger> ReadLedger() const;
  Task<> Condemn(std::vector<PackId> packs) const;
  // It does not fail.
  Task<> NoteDamage(PackId pack) const;

 private:
  Bucket<PackLedger> ledger() const { return {store_.jetstream, "packs_" + tenant_.str()}; }
  Bucket<PackRemains> remains() const { return {store_.jetstream, "packs_" + tenant_.str()}; }
  Task<> ChangeLedger(std::function<bool(PackLedger&)> change) const;

  Store& store_;
  const Tenant tenant_;
};

// Those that came after the first `count`. Nothing if the log no longer has them all.
std::optional<std::vector<PackId>> LoggedSince(const PackLedger::Log& log, uint64_t count);
// Whether a pack that it may need was found damaged since it was made.
bool IsSuspect(const SnapshotContent& content, const PackLedger& ledger);

}  // namespace bulkhead
