#include "worker/machines/eviction.h"

#include <gmock/gmock.h>

namespace bulkhead {
namespace {

using testing::ElementsAre;

const std::vector<CachedFile> kFiles = {{"new", 10, 1min},
                                        {"old", 10, 3min},
                                        {"older", 10, 4min},
                                        {"opening", 10, 1s},
                                        {"a.draft", 10, 5min}};

TEST(Eviction, TakesWhatWasUsedLongestAgoUntilTheRestFits) {
  EXPECT_THAT(ChooseEvictions(kFiles, {}, {50, 1h}), ElementsAre());
  EXPECT_THAT(ChooseEvictions(kFiles, {}, {35, 1h}), ElementsAre("older", "old"));
  EXPECT_THAT(ChooseEvictions(kFiles, {}, {50, 200s}), ElementsAre("a.draft", "older"));
}

TEST(Eviction, SparesWhatIsInUseOrBeingMade) {
  EXPECT_THAT(ChooseEvictions(kFiles, {"old"}, {0, 1h}), ElementsAre("older", "new"));
}

}  // namespace

}  // namespace bulkhead
