#include "base/http/crowd.h"

#include <algorithm>
#include <utility>

#include "base/async/combinators.h"

namespace bulkhead {
namespace {

// The number of connections bounds these well enough, and they must get through at any time.
constexpr size_t kSmallMessage = 128_KiB;
constexpr Duration kCrowdedPause = 10ms;

}  // namespace

Crowd::Wait::Wait(Seat& seat)
    : seat_(seat), place_(seat.crowd_.waits_.insert(seat.crowd_.waits_.end(), this)) {}

Crowd::Wait::~Wait() {
  seat_.crowd_.held_ -= held_;
  seat_.crowd_.waits_.erase(place_);
}

void Crowd::Wait::Hold(size_t bytes) {
  if (bytes <= kSmallMessage) return;
  Crowd& crowd = seat_.crowd_;
  crowd.held_ += bytes - std::exchange(held_, bytes);
  crowd.ShedMemory(*this);
}

Task<> Crowd::Wait::AwaitRoom() {
  Crowd& crowd = seat_.crowd_;
  // The earliest always may, so that some message gets finished.
  const auto is_earliest = [&] {
    return *std::ranges::find_if(crowd.waits_, [](const Wait* wait) { return wait->held_ > 0; }) ==
           this;
  };
  while (held_ > 0 && crowd.held_ > crowd.limits_.bytes && !is_earliest()) {
    co_await Sleep(kCrowdedPause);
    crowd.ShedMemory(*this);
  }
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
  owner_ = owner;
}

void Crowd::Seat::Discharge() {
  if (owner_.empty()) return;
  --crowd_.charges_[std::exchange(owner_, {})];
  --crowd_.charged_;
}

Task<std::unique_ptr<Crowd::Seat>> Crowd::Admit() {
  while (seated_ >= limits_.connections) {
    if (!waits_.empty() && IsOverdue(*waits_.front())) {
      waits_.front()->seat_.lost_.Set();
      co_await Yield();
    } else {
      co_await Sleep(kCrowdedPause);
    }
  }
  co_return std::make_unique<Seat>(*this);
}

// Only those who came earlier make way, or two large messages would drop each other.
void Crowd::ShedMemory(const Wait& spared) {
  size_t remaining = held_;
  for (Wait* const wait : waits_) {
    if (remaining <= limits_.bytes || wait == &spared || !IsOverdue(*wait)) return;
    if (wait->held_ > 0) wait->seat_.lost_.Set();
    remaining -= wait->held_;
  }
}

}  // namespace bulkhead
