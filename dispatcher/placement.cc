#include "dispatcher/placement.h"

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/log.h"

namespace bulkhead {
namespace {

auto KindOf(const VmWanted& wanted) {
  return std::tuple(wanted.pinned_template, wanted.memory_mib, wanted.vmm);
}

}  // namespace

Placement::Placement(Registry& registry, Nats& nats)
    : registry_(registry),
      room_(nats.Subscribe(Registry::kRoomSubject, [this](const NatsMessage&) { Reconsider(); })) {}

Task<> Placement::Run() {
  for (;;) {
    has_news_ = false;
    if (const auto error = co_await Failure(GrantWhatFits())) {
      LogWarning("cannot claim a slot", {{"error", error->what()}});
    }
    // The timer covers a lost message, and claims that expire.
    if (!has_news_) co_await Within(250ms, news_);
  }
}

Task<Placement::Place> Placement::Acquire(const Tenant& tenant, VmWanted wanted) {
  const std::shared_ptr<Request> request(new Request{tenant, {registry_, std::move(wanted)}});
  waiting_.push_back(request);
  const Defer leave([&] { waiting_.remove(request); });
  Reconsider();
  co_return co_await request->granted.Take();
}

Placement::Share Placement::Count(const Tenant& tenant) { return Share(&++running_[tenant]); }

Task<> Placement::Avoid(const WorkerId& worker) { co_await Failure(registry_.Withdraw(worker)); }

Task<> Placement::GrantWhatFits() {
  constexpr size_t kMostAtOnce = 64;
  // News may have outdated a refusal, and whoever got it must not be overtaken.
  for (Refusals refusals; refusals.empty() || !has_news_;) {
    std::vector<Task<>> tries;
    for (Turn& turn : NextTurns(refusals)) tries.push_back(Try(std::move(turn), refusals));
    if (tries.empty()) break;
    co_await All(std::move(tries));
    claims_at_once_ = refusals.empty() ? std::min(2 * claims_at_once_, kMostAtOnce) : 1;
  }
}

std::vector<Placement::Turn> Placement::NextTurns(const Refusals& refusals) const {
  std::map<Tenant, uint32_t> ahead = running_;
  std::multimap<uint32_t, std::shared_ptr<Request>> by_turn;
  for (const std::shared_ptr<Request>& request : waiting_) {
    const VmWanted& wanted = request->search.wanted();
    if (!refusals.tenants.contains(wanted.tenant) && !refusals.kinds.contains(KindOf(wanted)))
      by_turn.emplace(ahead[request->tenant]++, request);
  }
  std::vector<Turn> turns;
  for (auto& [count, request] : by_turn) {
    if (turns.size() == claims_at_once_) break;
    turns.push_back({std::move(request), count});
  }
  return turns;
}

Task<> Placement::Try(Turn turn, Refusals& refusals) {
  Request& request = *turn.request;
  const uint32_t spare = running_.size() > 1 && turn.ahead > 0 ? 1 : 0;
  try {
    std::optional<Claim> claim = co_await request.search.Try(spare);
    if (!claim) {
      const VmWanted& wanted = request.search.wanted();
      request.search.quota_used_up() ? void(refusals.tenants.insert(wanted.tenant))
                                     : void(refusals.kinds.insert(KindOf(wanted)));
      co_return;
    }
    request.granted.Resolve({std::move(*claim), Count(request.tenant)});
  } catch (const Error& error) {
    if (!Search::IsHopeless(error)) throw;
    request.granted.Reject(std::current_exception());
  }
  waiting_.remove(turn.request);
}

void Placement::Reconsider() {
  has_news_ = true;
  news_.Notify();
}

}  // namespace bulkhead
