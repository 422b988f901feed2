// A worker's memory, as far as it has been promised to VMs.
#pragma once

#include "base/async/signal.h"
#include "model/names.h"
#include "schemas/config.pb.h"
#include "warmpool/registry.h"
#include "warmpool/sizing.h"

namespace bulkhead {

class Admission {
 public:
  struct Release {
    void operator()(Admission* room) const {
      room->used_mib_ -= ChargeFor(guest_mib);
      TenantUsage& usage = room->usage_[tenant];
      usage.memory_mib -= guest_mib;
      if (--usage.vms == 0) room->usage_.erase(tenant);
      room->changed_.Notify();
    }
    std::string tenant;
    uint32_t guest_mib;
  };
  using Reservation = std::unique_ptr<Admission, Release>;

  Admission(const Config::Worker& config, Signal& changed) : config_(config), changed_(changed) {}

  // `memory_mib` is the guest's; 0 for the default.
  bool Fits(uint32_t memory_mib) const {
    return used_mib_ + ChargeFor(OrDefault(memory_mib)) <= config_.memory_mib();
  }
  // Whether or not it fits.
  Reservation Reserve(const Tenant& tenant, uint32_t memory_mib) {
    const uint32_t guest_mib = OrDefault(memory_mib);
    used_mib_ += ChargeFor(guest_mib);
    TenantUsage& usage = usage_[tenant.str()];
    ++usage.vms;
    usage.memory_mib += guest_mib;
    changed_.Notify();
    return {this, Release{tenant.str(), guest_mib}};
  }
  uint64_t used_mib() const { return used_mib_; }
  const std::map<std::string, TenantUsage>& usage() const { return usage_; }

 private:
  uint32_t OrDefault(uint32_t memory_mib) const {
    return memory_mib ? memory_mib : config_.vm_memory_mib();
  }

  const Config::Worker& config_;
  Signal& changed_;
  uint64_t used_mib_ = 0;
  std::map<std::string, TenantUsage> usage_;
};

}  // namespace bulkhead
