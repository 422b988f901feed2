#include "snapshots/pages.h"

#include <fcntl.h>

#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(ScanPages, OfChangesKeepsThePagesThatItIsNotShownAndStoresZeros) {
  const TemporaryFolder folder;
  const auto scan = [&](const std::map<uint64_t, std::string>& written, const KnownPages& before) {
    const PageFile changes{Share(OpenFile(folder.path(), O_TMPFILE | O_RDWR)), 0, 1_MiB};
    SetFileSize(*changes.file, changes.size);
    std::vector<Extent> extents;
    for (const auto& [page, text] : written) {
      WriteAt(changes.file->get(), page * kPageBytes, text);
      extents.push_back({page * kPageBytes, kPageBytes});
    }
    return ScanPages(changes, extents, Scanned::kChanges, before, folder.path());
  };
  const PageScan first = scan({{1, "a"}, {3, "b"}, {5, "c"}, {9, "d"}}, {});
  const PageScan second = scan({{2, "new"}, {3, "b"}, {5, ""}}, first.pages);
  std::vector<uint32_t> numbers(second.pages.size());
  std::ranges::transform(second.pages, numbers.begin(),
                         [](const KnownPage& page) { return page.ref.number; });
  EXPECT_THAT(numbers, ElementsAre(1, 2, 3, 5, 9));
  EXPECT_THAT(second.changed, ElementsAre(1, 3));
}

}  // namespace
}  // namespace bulkhead
