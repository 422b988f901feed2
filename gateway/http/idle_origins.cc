#include "gateway/http/idle_origins.h"

#include "base/async/combinators.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMostKept = 16;
// Less than servers wait, so that none closes a connection just as a request goes out on it.
constexpr Duration kKeptFor = 1500ms;

}  // namespace

std::unique_ptr<Origin> IdleOrigins::Take(const Destination& to, std::optional<Alpn> tls) {
  const auto found =
      std::ranges::find_if(kept_, [&](const auto& each) { return each.first->IsFor(to, tls); });
  if (found == kept_.end()) return std::make_unique<Origin>(dialer_, to, tls);
  std::unique_ptr<Origin> origin = std::move(found->first);
  kept_.erase(found);
  return origin;
}

void IdleOrigins::Keep(std::unique_ptr<Origin> origin) {
  if (kept_.size() == kMostKept) kept_.pop_front();
  kept_.emplace_back(std::move(origin), Now() + kKeptFor);
  if (closer_.empty()) closer_.Spawn(CloseExpired());
}

Task<> IdleOrigins::CloseExpired() {
  while (!kept_.empty()) {
    co_await Sleep(kept_.front().second - Now());
    kept_.remove_if([](const auto& each) { return each.second <= Now(); });
  }
}

}  // namespace bulkhead::gateway
