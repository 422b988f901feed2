#include "dispatcher/placement.h"

#include <set>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/log.h"

namespace bulkhead {

Placement::Placement(Registry& registry, Nats& nats)
    : registry_(registry),
      room_(nats.Subscribe(Registry::kRoomSubject, [this](const NatsMessage&) { Reconsider(); })) {}

Task<> Placement::Run() {
  for (;;) {
    has_news_ = false;
    std::optional<bool> granted;
    if (const auto error = co_await Failure(StoreResult(GrantOne(), granted))) {
      LogWarning("cannot claim a slot", {{"error", error->what()}});
    }
    // The timer covers a lost message, and claims that expire.
    if (granted != true && !has_news_) co_await Within(250ms, news_);
  }
}

Task<Placement::Place> Placement::Acquire(const Tenant& tenant, const VmWanted& wanted) {
  const std::shared_ptr<Request> request(new Request{tenant, wanted});
  waiting_.push_back(request);
  const Defer leave([&] { waiting_.remove(request); });
  Reconsider();
  co_return co_await request->granted.Take();
}

Placement::Share Placement::Count(const Tenant& tenant) { return Share(&++running_[tenant]); }

Task<> Placement::Avoid(const WorkerId& worker) { co_await Failure(registry_.Withdraw(worker)); }

Task<bool> Placement::GrantOne() {
  std::list<std::shared_ptr<Request>> in_turn = waiting_;
  in_turn.sort(
      [this](const auto& a, const auto& b) { return running_[a->tenant] < running_[b->tenant]; });
  std::set<std::string> full;
  for (const auto& request : in_turn) {
    if (full.contains(request->wanted.pinned_template)) continue;
    const uint32_t spare = running_.size() > 1 && running_[request->tenant] > 0 ? 1 : 0;
    if (auto claim = co_await registry_.TryClaim(request->wanted, spare)) {
      waiting_.remove(request);
      request->granted.Resolve({std::move(*claim), Count(request->tenant)});
      co_return true;
    }
    full.insert(request->wanted.pinned_template);
  }
  co_return false;
}

void Placement::Reconsider() {
  has_news_ = true;
  news_.Notify();
}

}  // namespace bulkhead
