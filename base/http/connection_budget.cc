#include "base/http/connection_budget.h"

#include <utility>

#include "base/async/combinators.h"

namespace bulkhead {
namespace {

// Each has a first part of its body in memory while it waits.
constexpr size_t kMostQueuedUploads = 512;
constexpr Duration kCrowdedPause = 10ms;

}  // namespace

ConnectionBudget::Wait::Wait(Share& share)
    : share_(share), place_(share.budget_.waits_.insert(share.budget_.waits_.end(), this)) {
  share_.holder_->idle_since = since_;
}

ConnectionBudget::Wait::~Wait() {
  share_.holder_->idle_since.reset();
  share_.budget_.waits_.erase(place_);
}

ConnectionBudget::Share::~Share() {
  Discharge();
  --budget_.open_;
}

void ConnectionBudget::Share::ChargeTo(const std::string& owner) {
  Discharge();
  size_t& count = budget_.charges_[owner];
  if (count >= 3 * (budget_.limits_.connections - budget_.charged_))
    Fail(Code::kExhausted, "this tenant has {} requests under way; let some end first", count);
  ++count;
  ++budget_.charged_;
  holder_->tenant = owner;
}

void ConnectionBudget::Share::Discharge() {
  if (holder_->tenant.empty()) return;
  --budget_.charges_[std::exchange(holder_->tenant, {})];
  --budget_.charged_;
}

ConnectionBudget::ConnectionBudget(Limits limits)
    : limits_(limits),
      memory_(new MemoryBudget({limits.bytes, limits.grace, limits.stall})),
      upload_memory_(
          new MemoryBudget({limits.upload_bytes, limits.grace, limits.stall, kMostQueuedUploads})) {
}

Task<std::unique_ptr<ConnectionBudget::Share>> ConnectionBudget::Admit() {
  while (open_ >= limits_.connections) {
    if (!waits_.empty() && IsOverdue(*waits_.front())) {
      waits_.front()->share_.holder_->dropped.Set();
      co_await Yield();
    } else {
      co_await Sleep(kCrowdedPause);
    }
  }
  co_return std::make_unique<Share>(*this);
}

}  // namespace bulkhead
