// The one place where a worker says yes.
//
// Nothing starts or grows without a reservation, and what is announced to Redis, for placement and
// for tenants' quotas, is the sum of these.
#pragma once

#include <map>

#include "base/io/files.h"
#include "model/capacity.h"
#include "model/quota.h"
#include "model/usage.h"
#include "store/records/held_lease.h"

namespace bulkhead {

class Admission {
 public:
  enum class Purpose { kJob, kOther };

  // Held until its last owner lets go.
  class Reservation {
   public:
    Reservation(const Reservation&) = delete;
    ~Reservation();

    const Tenant& tenant() const { return tenant_; }
    const Resources& size() const { return size_; }
    // Keeps its buffers. Throws as Admit does.
    void Resize(Resources size);
    // Whether the machine, which now has so much on the host's disk, may go on writing.
    bool NoteDiskUse(uint32_t written_mib);

   private:
    friend class Admission;
    Reservation(Admission& admission, Tenant tenant, const Resources& size, Purpose purpose);
    void Set(const Resources& size);

    Admission& admission_;
    const Tenant tenant_;
    const Purpose purpose_;
    Resources size_;
    uint32_t written_mib_ = 0;
    std::optional<uint32_t> written_in_plenty_mib_;  // When the worker last had disk to spare.
  };
  using Reserved = std::shared_ptr<Reservation>;

  // Machines keep their disks in `folder`. `changed` is notified whenever what is free does.
  Admission(Config::Worker worker, Path folder, const HeldLease& lease, Signal& changed);

  // A size without memory is for no VM. Throws kUnavailable if there is no room now, and
  // kInvalidArgument if there never will be.
  Reserved Admit(const Tenant& tenant, const Resources& size, Purpose purpose = Purpose::kOther);
  bool Fits(const Resources& size) const;
  Task<Reserved> AwaitRoom(Tenant tenant, Resources size);
  // Buffers are brief, so they are counted even if memory is all promised. A tenant waits for its
  // own, once it has many.
  Task<Reserved> AwaitBuffer(Tenant tenant, uint32_t buffer_mib);

  // For a worker that drains. Nothing is admitted while the lease has lapsed, either.
  void Close();
  bool closed() const { return closed_; }
  // Follows the space on the host's disk, until it is cancelled.
  Task<> KeepMeasuring();

  // A claim stops counting in Redis once the worker has announced that it saw it. So this is called
  // when what was claimed has been admitted or refused, and not before.
  void NoteClaim(const std::string& claim);
  std::vector<std::string> TakeClaims() { return std::exchange(seen_claims_, {}); }
  // Whether anything was freed since the last call.
  bool TakeNewsOfRoom() { return std::exchange(room_grew_, false); }
  bool room_grew() const { return room_grew_; }
  bool has_news() const { return room_grew_ || !seen_claims_.empty(); }

  // The settings, with `disk_mib` as it was measured.
  const Config::Worker& worker() const { return worker_; }
  const Resources& charged() const { return charged_; }
  const std::map<Tenant, TenantUsage>& usage() const { return usage_; }
  // Jobs are not in it, since their records say what they used.
  UsageMeter& meter() { return meter_; }
  Resources Free() const { return open() ? CapacityOf(worker_) - charged_ : Resources(); }
  uint32_t FreeJobs() const { return open() ? worker_.max_jobs() - jobs_ : 0; }
  // The largest machine that it could hold if it ran nothing.
  Resources Largest() const;

 private:
  bool open() const { return !closed_ && lease_.valid(); }
  void MeasureDisk();
  void RequireRoom(const Resources& size, const Resources& in_place_of) const;
  void RequirePossible(const Resources& size) const;

  Config::Worker worker_;
  const uint32_t disk_limit_mib_;
  const Path folder_;
  const HeldLease& lease_;
  Signal& changed_;
  // The most that has been measured: a disk that is full for a while makes no size impossible.
  uint32_t largest_disk_mib_;

  Resources charged_;
  uint32_t jobs_ = 0;
  uint64_t written_mib_ = 0;
  std::map<Tenant, TenantUsage> usage_;
  UsageMeter meter_;
  std::vector<std::string> seen_claims_;
  bool room_grew_ = false;
  bool closed_ = false;
};

}  // namespace bulkhead
