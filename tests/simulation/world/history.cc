#include "tests/simulation/world/history.h"

#include <cstdio>

#include "base/text/format.h"
#include "base/text/text.h"
#include "tests/simulation/world/virtual_clock.h"

namespace bulkhead::simulation {
namespace {

constexpr size_t kRecentEvents = 60;

std::string Dated(std::string_view event) {
  return Format("{:10.6f} {}\n", Seconds(Now() - VirtualClock::kStart), event);
}

}  // namespace

void History::Tell(std::string_view event) {
  Trace(event);
  recent_.push_back(Dated(event));
  if (recent_.size() > kRecentEvents) recent_.pop_front();
}

void History::Trace(std::string_view event) {
  digest_ = digest_ * 31 + std::hash<std::string_view>()(event) + Now().time_since_epoch().count();
  if (printing_) std::fputs(Dated(event).c_str(), stdout);
}

std::string History::Recent() const { return Join(recent_, ""); }

}  // namespace bulkhead::simulation
