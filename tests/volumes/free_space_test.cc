#include "volumes/free_space.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tests/support/property.h"

namespace bulkhead {
namespace {

TEST(FreeSpace, NeverGivesANumberTwiceAndJoinsAllThatComesBack) {
  CheckProperty([](const std::vector<uint8_t>& steps) {
    FreeSpace space(8);
    std::vector<std::pair<uint32_t, size_t>> taken;
    for (const uint8_t step : steps) {
      if (step % 3 == 0 && !taken.empty()) {
        std::swap(taken[step % taken.size()], taken.back());
        space.Give(taken.back().first, taken.back().second);
        taken.pop_back();
      } else if (const std::optional<uint32_t> first = space.Take(step % 7)) {
        const uint32_t end = *first + (1U << step % 7);
        RC_ASSERT(end <= 256U);
        for (const auto& [other, order] : taken)
          RC_ASSERT(end <= other || other + (1U << order) <= *first);
        taken.emplace_back(*first, step % 7);
      }
      std::string bytes;
      std::exchange(space, FreeSpace(8)).AppendTo(bytes);
      std::string_view stored = bytes;
      space.ReadFrom(stored);
    }
    for (const auto& [first, order] : taken) space.Give(first, order);
    RC_ASSERT(space.Take(8).has_value());
  });
}

}  // namespace
}  // namespace bulkhead
