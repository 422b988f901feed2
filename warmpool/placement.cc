#include "warmpool/placement.h"

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/defer.h"
#include "base/log.h"
#include "model/isolation.h"

namespace bulkhead {
namespace {

// Long enough for every worker to announce itself to a Redis that was emptied.
constexpr Duration kReannounceTime = 3s;
// So long, what has been accepted waits for the one worker that is large enough to come back.
constexpr Duration kWorkerRestart = 1min;
constexpr Duration kMeasurementLife = 2s;
constexpr Duration kNoteLife = 1s;

template <class Value>
Value EntryOf(const std::map<Tenant, Value>& by_tenant, const Tenant& tenant) {
  const auto found = by_tenant.find(tenant);
  return found == by_tenant.end() ? Value() : found->second;
}

}  // namespace

Task<> Placement::Run() {
  for (;;) {
    while (lines_.empty()) co_await news_.Wait();
    co_await Failure(GrantWhatFits());
    if (lines_.empty()) continue;

    // Only now, since workers have news after every job.
    const auto room = nats_.Subscribe(Registry::kRoomSubject, [this](const NatsMessage&) {
      if (!lines_.empty()) Reconsider();
    });
    for (bool failed = false; !lines_.empty();) {
      const auto error = co_await Failure(GrantWhatFits());
      if (error && !failed) LogWarning("cannot claim a slot", {{"error", error->what()}});
      failed = error.has_value();
      // The timer covers a lost message, and claims that expire.
      if (!has_news_) co_await Within(250ms, news_);
    }
  }
}

Task<> Placement::RequirePossible(Resources size) {
  size.buffer_mib = 0;
  if (IsUsual(size) ||
      (CouldHold(size) && !largest_.empty() && Now() - measured_at_ < kMeasurementLife))
    co_return;
  // Without Redis there is no telling, and jobs are queued all the same.
  const auto failure = co_await Within(1s, Failure(MeasureWorkers()));
  if (failure && !*failure && !CouldHold(size)) FailAsTooLarge(size);
}

Task<Placement::Place> Placement::Acquire(MachineRequest request, Observer observer) {
  if (request.counts_in_quota) RequireWithinQuota(quotas_.Of(request.tenant), request.size);
  const std::shared_ptr<Waiting> waiting(
      new Waiting{std::move(request), std::move(observer), ++tickets_});
  Line& line = lines_[LineOf(waiting->request)];
  line.waiting[waiting->ticket] = waiting;
  const Defer leave([&] { Leave(*waiting); });
  if (line.obstacle && waiting->observer) waiting->observer(*line.obstacle);
  Reconsider();
  co_return co_await waiting->granted.Take();
}

Placement::LineKey Placement::LineOf(const MachineRequest& request) {
  return {request.tenant,          request.size,    request.vmm, request.on, request.is_job,
          request.counts_in_quota, request.priority};
}

void Placement::Leave(const Waiting& waiting) {
  const auto line = lines_.find(LineOf(waiting.request));
  if (line == lines_.end()) return;
  line->second.waiting.erase(uint64_t{waiting.ticket});
  if (line->second.waiting.empty()) lines_.erase(line);
}

void Placement::Reconsider() {
  has_news_ = true;
  news_.Notify();
}

Task<> Placement::GrantWhatFits() {
  constexpr size_t kMostAtOnce = 64;
  has_news_ = false;
  Refusals refusals;
  // News may have outdated a refusal, and whoever got it must not be overtaken.
  while (refusals.empty() || !has_news_) {
    std::vector<Task<>> tries;
    const std::vector<Turn> turns = NextTurns(refusals);
    for (auto first = turns.begin(); first != turns.end();) {
      const auto unlike = std::find_if(first, turns.end(), [&](const Turn& turn) {
        return turn.waiting->request != first->waiting->request ||
               PlacesToSpare(turn) != PlacesToSpare(*first);
      });
      tries.push_back(Try({std::exchange(first, unlike), unlike}, refusals));
    }
    if (tries.empty()) break;
    co_await All(std::move(tries));
    claims_at_once_ = refusals.empty() ? std::min(2 * claims_at_once_, kMostAtOnce) : 1;
  }
  co_await ApplyRefusals(refusals);
  co_await TellOtherClaimants();
}

// Or another dispatcher would give the next place to a job of lower priority.
Task<> Placement::TellOtherClaimants() {
  std::vector<Task<>> notes;
  const auto note = [&](MachineRequest request, Duration span) {
    notes.push_back(
        Invoke([=, this]() -> Task<> { co_await registry_.NoteWaiting(request, span); }));
  };
  for (auto entry = told_.begin(); entry != told_.end();) {
    const bool is_over = !lines_.contains(entry->first);
    if (is_over) note(entry->second.first, 0s);
    entry = is_over ? told_.erase(entry) : std::next(entry);
  }
  const bool withdraws = !notes.empty();
  for (const auto& [key, line] : lines_) {
    const MachineRequest& request = line.request();
    const bool any_worker_will_do = request.on.empty() && request.vmm.empty();
    if (!line.obstacle || !request.is_job || request.priority == Job::LOW || !any_worker_will_do)
      continue;
    const auto told = told_.find(key);
    if (told != told_.end() && Now() - told->second.second < kNoteLife / 4) continue;
    told_.insert_or_assign(key, std::pair(request, Now()));
    note(request, kNoteLife);
  }
  co_await All(std::move(notes));
  if (withdraws) nats_.Publish({.subject = Registry::kRoomSubject});
}

std::vector<Placement::Turn> Placement::NextTurns(const Refusals& refusals) const {
  std::vector<Turn> turns;
  for (const auto& [key, line] : lines_) {
    if (ObstacleFor(line.request(), refusals)) continue;
    auto next = line.waiting.begin();
    for (size_t i = 0; i < claims_at_once_ && next != line.waiting.end(); ++i)
      turns.push_back({next++->second});
  }
  std::ranges::sort(turns, {}, [](const Turn& turn) {
    return std::pair(-turn.waiting->request.priority, turn.waiting->ticket);
  });
  std::map<Tenant, uint32_t> earlier;
  for (Turn& turn : turns) {
    const Tenant& tenant = turn.waiting->request.tenant;
    turn.ahead = earlier[tenant]++ + EntryOf(running_, tenant);
    turn.served_at = EntryOf(served_at_, tenant);
  }
  // Somebody waits for a sandbox, whereas jobs can come by the thousand.
  std::ranges::sort(turns, {}, [](const Turn& turn) {
    return std::tuple(turn.waiting->request.is_job, turn.ahead, turn.served_at,
                      turn.waiting->ticket);
  });
  if (turns.size() > claims_at_once_) turns.resize(claims_at_once_);
  return turns;
}

uint32_t Placement::PlacesToSpare(const Turn& turn) const {
  return running_.size() > 1 && turn.ahead > 0 ? 1 : 0;
}

Task<> Placement::Try(std::span<const Turn> alike, Refusals& refusals) {
  const MachineRequest& request = alike.front().waiting->request;
  const ClaimTerms terms{quotas_.Of(request.tenant), DefaultSize(config_.worker()),
                         PlacesToSpare(alike.front()), alike.size()};
  Claims claims{.refusal = NoClaim::kQuotaUsedUp};
  if (quotas_.IsActive(request.tenant)) claims = co_await registry_.TryClaim(request, terms);
  for (auto turn = alike.begin(); Claim & claim : claims.granted) {
    Waiting& waiting = *turn++->waiting;
    served_at_[request.tenant] = Now();
    waiting.granted.Resolve(
        {std::move(claim), request.size, request.is_job ? Count(request.tenant) : Share()});
    Leave(waiting);
  }
  if (claims.refusal) refusals.emplace_back(request, *claims.refusal);
}

std::optional<NoClaim> Placement::ObstacleFor(const MachineRequest& request,
                                              const Refusals& refusals) const {
  const Resources defaults = request.on.empty() ? DefaultSize(config_.worker()) : Resources();
  for (const auto& [refused, obstacle] : refusals) {
    if (request.is_job != refused.is_job) continue;
    if (obstacle == NoClaim::kNoJobPlace) return obstacle;
    if (obstacle == NoClaim::kOutranked &&
        (request.tenant != refused.tenant || request.priority > refused.priority))
      continue;
    const bool by_quota =
        obstacle == NoClaim::kQuotaUsedUp || obstacle == NoClaim::kLargerThanQuota;
    // What is exempt from the quota is still refused while its tenant is suspended.
    const bool exempt = !request.counts_in_quota && refused.counts_in_quota;
    if (by_quota && (request.tenant != refused.tenant || exempt)) continue;
    if (request.vmm == refused.vmm && request.on == refused.on &&
        refused.size.Or(defaults).FitsIn(request.size.Or(defaults)))
      return obstacle;
  }
  return std::nullopt;
}

// Tells those who were refused why, and turns away those for whom there is no hope.
Task<> Placement::ApplyRefusals(const Refusals& refusals) {
  const auto is_unusual = [this](const auto& line) { return !IsUsual(line.second.request().size); };
  if (Now() - measured_at_ > kMeasurementLife && std::ranges::any_of(lines_, is_unusual))
    co_await MeasureWorkers();

  for (auto next = lines_.begin(); next != lines_.end();) {
    const auto entry = next++;
    Line& line = entry->second;
    const std::optional<NoClaim> obstacle = ObstacleFor(line.request(), refusals);
    if (!obstacle) continue;
    if (std::exchange(line.obstacle, obstacle) != obstacle) {
      if (obstacle == NoClaim::kNoCompatibleWorker) line.satisfiable_at = Now();
      for (const auto& [ticket, waiting] : line.waiting) {
        if (waiting->observer) waiting->observer(*obstacle);
      }
    }
    try {
      FailIfUnsatisfiable(line);
    } catch (const Error&) {
      for (const auto& [ticket, waiting] : line.waiting)
        waiting->granted.Reject(std::current_exception());
      lines_.erase(entry);
    }
  }
}

void Placement::FailIfUnsatisfiable(Line& line) const {
  const MachineRequest& request = line.request();
  if (line.obstacle == NoClaim::kLargerThanQuota) FailAsLargerThanQuota(quotas_.Of(request.tenant));
  if (line.obstacle == NoClaim::kNoCompatibleWorker) {
    if (Now() - line.satisfiable_at < kReannounceTime) return;
    if (request.vmm == kMicroVm) {
      Fail(
          Code::kConflict,
          R"(no worker runs microVMs, which "requireMicrovm" takes, as do a microVM's disk and a template that Bulkhead 0.1 built)");
    }
    if (request.vmm.find(' ') == std::string::npos)
      Fail(Code::kConflict, "the snapshot was made on {}, which no worker has", request.vmm);
    Fail(Code::kConflict,
         "the snapshot was made by {}, which no worker has. It can be booted from its disk alone, "
         "with `bulkhead sandbox resume --disk-only`",
         request.vmm);
  }
  if (IsUsual(request.size) || CouldHold(request.size)) line.satisfiable_at = Now();
  if (Now() - line.satisfiable_at > kWorkerRestart) FailAsTooLarge(request.size);
}

Task<> Placement::MeasureWorkers() {
  const PoolStatus pool = co_await registry_.Status();
  largest_.clear();
  for (const WorkerStatus& worker : pool.workers()) largest_.push_back(SizeOf(worker.largest()));
  measured_at_ = Now();
}

// A fleet that is scaled to zero may come back at any size.
bool Placement::CouldHold(const Resources& size) const {
  return largest_.empty() ||
         std::ranges::any_of(largest_, [&](const Resources& most) { return size.FitsIn(most); });
}

void Placement::FailAsTooLarge(const Resources& size) const {
  const Resources nearest =
      std::ranges::min(largest_, {}, [&](const Resources& most) { return size - most; });
  Fail(Code::kInvalidArgument, "no worker can hold a VM with {}; the largest that fits has {}",
       size.ToString(), nearest.ToString());
}

}  // namespace bulkhead
