// A worker's memory, as far as it has been promised to VMs.
#pragma once

#include "base/async/signal.h"
#include "schemas/config.pb.h"
#include "warmpool/sizing.h"

namespace bulkhead {

class Room {
 public:
  struct Release {
    void operator()(Room* room) const {
      room->used_mib_ -= mib;
      room->changed_.Notify();
    }
    uint64_t mib;
  };
  using Reservation = std::unique_ptr<Room, Release>;

  Room(const Config::Worker& config, Signal& changed) : config_(config), changed_(changed) {}

  // `memory_mib` is the guest's; 0 for the default.
  bool Fits(uint32_t memory_mib) const {
    return used_mib_ + Charge(memory_mib) <= config_.memory_mib();
  }
  // Whether or not it fits.
  Reservation Reserve(uint32_t memory_mib) {
    used_mib_ += Charge(memory_mib);
    changed_.Notify();
    return {this, Release{Charge(memory_mib)}};
  }
  uint64_t used_mib() const { return used_mib_; }

 private:
  uint64_t Charge(uint32_t memory_mib) const {
    return ChargeFor(memory_mib ? memory_mib : config_.vm_memory_mib());
  }

  const Config::Worker& config_;
  Signal& changed_;
  uint64_t used_mib_ = 0;
};

}  // namespace bulkhead
