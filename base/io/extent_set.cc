#include "base/io/extent_set.h"

#include <boost/icl/interval_set.hpp>

namespace bulkhead {
namespace {

using Interval = boost::icl::right_open_interval<uint64_t>;
using IntervalSet = boost::icl::interval_set<uint64_t, std::less, Interval>;

Interval IntervalOf(Extent extent) { return {extent.offset, extent.offset + extent.length}; }

}  // namespace

struct ExtentSet::Intervals : IntervalSet {};

ExtentSet::ExtentSet() : intervals_(std::make_unique<Intervals>()) {}
ExtentSet::ExtentSet(ExtentSet&&) noexcept = default;
ExtentSet& ExtentSet::operator=(ExtentSet&&) noexcept = default;
ExtentSet::~ExtentSet() = default;

void ExtentSet::Add(Extent extent) { intervals_->add(IntervalOf(extent)); }

bool ExtentSet::Contains(Extent extent) const {
  return boost::icl::contains(static_cast<const IntervalSet&>(*intervals_), IntervalOf(extent));
}

uint64_t ExtentSet::bytes() const {
  return boost::icl::length(static_cast<const IntervalSet&>(*intervals_));
}

std::vector<Extent> ExtentSet::extents() const { return Within({0, UINT64_MAX}); }

std::vector<Extent> ExtentSet::Within(Extent bounds) const {
  std::vector<Extent> found;
  for (auto [each, end] = intervals_->equal_range(IntervalOf(bounds)); each != end; ++each) {
    const Interval common = *each & IntervalOf(bounds);
    found.push_back({common.lower(), common.upper() - common.lower()});
  }
  return found;
}

std::vector<Extent> JoinAcrossGaps(const std::vector<Extent>& extents, uint64_t widest_gap) {
  std::vector<Extent> joined;
  for (const Extent& extent : extents) {
    if (joined.empty() || extent.offset > joined.back().offset + joined.back().length + widest_gap)
      joined.push_back(extent);
    joined.back().length = extent.offset + extent.length - joined.back().offset;
  }
  return joined;
}

}  // namespace bulkhead
