#include "base/http/crowd.h"

#include <utility>

#include "base/async/combinators.h"

namespace bulkhead {
namespace {

// Each has a first part of its body in memory while it waits.
constexpr size_t kMostQueuedUploads = 512;
constexpr Duration kCrowdedPause = 10ms;

}  // namespace

Crowd::Wait::Wait(Seat& seat)
    : seat_(seat), place_(seat.crowd_.waits_.insert(seat.crowd_.waits_.end(), this)) {
  seat_.holder_->idle_since = since_;
}

Crowd::Wait::~Wait() {
  seat_.holder_->idle_since.reset();
  seat_.crowd_.waits_.erase(place_);
}

Crowd::Seat::~Seat() {
  Discharge();
  --crowd_.seated_;
}

void Crowd::Seat::ChargeTo(const std::string& owner) {
  Discharge();
  size_t& count = crowd_.charges_[owner];
  if (count >= 3 * (crowd_.limits_.connections - crowd_.charged_))
    Fail(Code::kExhausted, "this tenant has {} requests under way; let some end first", count);
  ++count;
  ++crowd_.charged_;
  holder_->tenant = owner;
}

void Crowd::Seat::Discharge() {
  if (holder_->tenant.empty()) return;
  --crowd_.charges_[std::exchange(holder_->tenant, {})];
  --crowd_.charged_;
}

Crowd::Crowd(Limits limits)
    : limits_(limits),
      memory_(new MemoryBudget({limits.bytes, limits.grace, limits.stall})),
      upload_memory_(
          new MemoryBudget({limits.upload_bytes, limits.grace, limits.stall, kMostQueuedUploads})) {
}

Task<std::unique_ptr<Crowd::Seat>> Crowd::Admit() {
  while (seated_ >= limits_.connections) {
    if (!waits_.empty() && IsOverdue(*waits_.front())) {
      waits_.front()->seat_.holder_->dropped.Set();
      co_await Yield();
    } else {
      co_await Sleep(kCrowdedPause);
    }
  }
  co_return std::make_unique<Seat>(*this);
}

}  // namespace bulkhead
