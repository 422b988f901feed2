#include "base/http/memory_budget.h"

#include <malloc.h>

#include <algorithm>
#include <vector>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"

namespace bulkhead {
namespace {

constexpr size_t kSmallReservation = 1_MiB;
constexpr size_t kNotWorthDropping = 16_KiB;
// How many times the grace a tenant waits before others' live requests make way.
constexpr int kGracesBeforeEviction = 15;

}  // namespace

Reservation* MemoryBudget::Next() const {
  if (waiting_ == 0) return nullptr;
  const auto rank = [](const Reservation* each) {
    return std::tuple(each->rest_of_tenant(), each->tenant_->second.served_at, each->serial_);
  };
  Reservation* next = nullptr;
  for (const auto& [name, tenant] : tenants_) {
    if (tenant.queue.empty()) continue;
    Reservation* const first = tenant.queue.begin()->second;
    if (!next || rank(first) < rank(next)) next = first;
  }
  return next;
}

void MemoryBudget::WakeNext() const {
  if (Reservation* const next = Next()) next->turn_.Notify();
}

void MemoryBudget::MakeRoom(const Reservation& next) {
  const size_t target = limits_.bytes - (next.wanted_ - next.bytes_);
  const Time now = Now();
  // With some to spare, so that those behind it need not each search again.
  Evict(target - target / 16, [&](const Reservation& each) {
    const std::optional<Time>& idle_since = each.holder().idle_since;
    return idle_since && now - *idle_since >= limits_.grace && &each.holder() != &next.holder();
  });
  if (now - next.asked_at_ >= kGracesBeforeEviction * limits_.grace) {
    const size_t fair =
        std::min(next.rest_of_tenant() + next.wanted_, limits_.bytes - next.wanted_);
    Evict(target, [&](const Reservation& each) {
      return each.tenant_ != next.tenant_ && each.tenant_->second.held > fair;
    });
  }
  BreakDeadlock(next);
}

// What is in memory already cannot wait its turn, so it may run over the limit by an eighth.
void MemoryBudget::Shed() {
  if (used_ > limits_.bytes + limits_.bytes / 8)
    Evict(limits_.bytes, [](const Reservation&) { return true; });
}

// Drops holders until `target` would be left: idle ones first, of the largest tenant first.
template <class Predicate>
void MemoryBudget::Evict(size_t target, Predicate may_drop) {
  size_t left = used_;
  std::vector<const Reservation*> candidates;
  for (const auto& [name, tenant] : tenants_) {
    for (const auto& [serial, each] : tenant.reservations) {
      const bool droppable = each->holder().idle_since || each->terms_ == Reservation::kRevocable;
      if (each->holder().dropped.is_set()) {
        left -= each->bytes_;
      } else if (droppable && each->bytes_ > kNotWorthDropping && may_drop(*each)) {
        candidates.push_back(each);
      }
    }
  }
  std::ranges::sort(candidates, {}, [](const Reservation* each) {
    const std::optional<Time>& idle_since = each->holder().idle_since;
    return std::tuple(!idle_since, SIZE_MAX - each->tenant_->second.held, idle_since,
                      each->serial_);
  });
  for (const Reservation* const each : candidates) {
    if (left <= target) return;
    each->holder().dropped.Set();
    left -= each->bytes_;
  }
}

// Those who wait for more give nothing back meanwhile. If they hold what the next one needs, the
// latest of them are refused.
void MemoryBudget::BreakDeadlock(const Reservation& next) {
  std::map<const MemoryHolder*, size_t> held;
  std::map<uint64_t, Reservation*, std::greater<>> latest_first;
  for (const auto& [name, tenant] : tenants_) {
    for (const auto& [rank, each] : tenant.queue) {
      if (each->bytes_ == 0 || each->refused_) continue;
      held[&each->holder()] = 0;
      if (each != &next) latest_first[each->serial_] = each;
    }
  }
  if (latest_first.empty()) return;
  size_t pinned = next.wanted_ - next.bytes_;
  for (const auto& [name, tenant] : tenants_) {
    for (const auto& [serial, each] : tenant.reservations) {
      if (!held.contains(&each->holder())) continue;
      held[&each->holder()] += each->bytes_;
      pinned += each->bytes_;
    }
  }
  for (const auto& [serial, each] : latest_first) {
    if (pinned <= limits_.bytes) return;
    pinned -= std::exchange(held[&each->holder()], 0);
    each->refused_ = true;
    each->turn_.Notify();
  }
}

// Or the heap would keep what many small replies took, while a large body is mapped beside it.
void MemoryBudget::ReturnFreedPages() {
  recent_peak_ = std::max(recent_peak_, used_);
  if (recent_peak_ - used_ < limits_.bytes / 8) return;
  recent_peak_ = used_;
  malloc_trim(0);
}

Reservation::Reservation(MemoryAccount account, Terms terms)
    : account_(std::move(account)),
      terms_(terms),
      serial_(++budget().serial_),
      tenant_(budget().tenants_.try_emplace(holder().tenant).first) {
  tenant_->second.reservations[serial_] = this;
}

Reservation::~Reservation() {
  Set(0);
  tenant_->second.reservations.erase(serial_);
  if (tenant_->second.reservations.empty()) budget().tenants_.erase(tenant_);
}

Task<> Reservation::Grow(size_t bytes) {
  if (TryGrow(bytes)) co_return;
  const MemoryBudget::Limits& limits = budget().limits_;
  if (bytes > limits.bytes)
    Fail(Code::kTooLarge, "this needs over {} MiB of memory; ask for less", limits.bytes / 1_MiB);
  auto& queue = tenant_->second.queue;
  refused_ = queue.size() / 3 >= limits.queue - budget().waiting_;
  wanted_ = bytes;
  asked_at_ = Now();
  const auto place =
      queue.emplace(MemoryBudget::Rank(bytes > kSmallReservation, serial_), this).first;
  ++budget().waiting_;
  const Defer leave([&] {
    queue.erase(place);
    --budget().waiting_;
    budget().WakeNext();
  });
  while (!refused_ && Now() - asked_at_ < limits.timeout) {
    const bool is_next = budget().Next() == this;
    if (is_next && Fits(bytes)) co_return Set(bytes);
    if (is_next) budget().MakeRoom(*this);
    // Time alone makes holders stalled, so the next one keeps looking.
    co_await Within(is_next ? limits.grace / 20 : limits.timeout - (Now() - asked_at_), turn_);
  }
  Fail(Code::kExhausted, "too many large requests and replies are under way; let some end first");
}

bool Reservation::TryGrow(size_t bytes) {
  if (bytes <= bytes_) return true;
  const auto& queue = tenant_->second.queue;
  const bool may_pass = budget().waiting_ == 0 ||
                        (bytes <= kSmallReservation &&
                         (queue.empty() || queue.begin()->second->wanted_ > kSmallReservation));
  if (!may_pass || !Fits(bytes)) return false;
  Set(bytes);
  return true;
}

// A tenant that holds little may run over the limit, and so never waits for one that has filled it.
bool Reservation::Fits(size_t bytes) const {
  const size_t limit = budget().limits_.bytes;
  const size_t excess = rest_of_tenant() + bytes <= limit / 32 ? limit / 16 : 0;
  return budget().used_ - bytes_ + bytes <= limit + excess;
}

void Reservation::Set(size_t bytes) {
  const size_t before = std::exchange(bytes_, bytes);
  if (bytes == before) return;
  budget().used_ += bytes - before;
  tenant_->second.held += bytes - before;
  budget().ReturnFreedPages();
  if (bytes > before) {
    tenant_->second.served_at = ++budget().serial_;
    budget().Shed();
  }
  budget().WakeNext();
}

}  // namespace bulkhead
