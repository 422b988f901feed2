#include "worker/pool/foreground.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

constexpr Time kNoon = Time() + 12h;

TEST(Foreground, HoldsRefillsUntilTheLastOfABurstHasBeenDelivered) {
  Foreground foreground(2);
  EXPECT_LE(foreground.QuietAt(), kNoon);
  foreground.NoteStart(kNoon);
  foreground.NoteStart(kNoon + 10ms);
  foreground.NoteEnd(kNoon + 20ms);
  EXPECT_EQ(foreground.QuietAt(), kNoon + 10ms + Foreground::kShortJob);
  foreground.NoteEnd(kNoon + 21ms);
  EXPECT_EQ(foreground.QuietAt(), kNoon + 21ms + Foreground::kTimeToDeliver);
}

TEST(Foreground, ALongJobCountsOnlyAtFirst) {
  Foreground foreground(2);
  foreground.NoteStart(kNoon);
  foreground.NoteEnd(kNoon + 1min);
  EXPECT_EQ(foreground.QuietAt(), kNoon + Foreground::kShortJob);
}

TEST(Foreground, ALargeHostRefillsBesideItsJobs) {
  Foreground foreground(8);
  for (int i = 0; i < 3; ++i) foreground.NoteStart(kNoon + i * 1ms);
  EXPECT_LE(foreground.QuietAt(), kNoon);
  foreground.NoteStart(kNoon + 3ms);
  EXPECT_EQ(foreground.QuietAt(), kNoon + Foreground::kShortJob);
}

}  // namespace
}  // namespace bulkhead
