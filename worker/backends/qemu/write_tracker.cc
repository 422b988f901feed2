#include "worker/backends/qemu/write_tracker.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

namespace bulkhead {
namespace {

// From the headers of Linux 6.7, which not every distribution has. See PAGEMAP_SCAN(2const).
constexpr uint64_t kFeatureAsynchronous = 1 << 15;
enum ScanFlag : uint64_t { kProtectMatching = 1, kRequireAsynchronous = 2 };
enum PageCategory : uint64_t { kWritten = 2, kOfAFile = 4, kPresent = 8, kSwapped = 16 };

struct ScannedRun {
  uint64_t start;
  uint64_t end;
  uint64_t categories;
};

struct PagemapScan {
  uint64_t size = sizeof(PagemapScan);
  uint64_t flags;
  uint64_t start;
  uint64_t end;
  uint64_t stopped_at = 0;
  ScannedRun* runs;
  uint64_t most_runs;
  uint64_t most_pages = 0;
  uint64_t inverted;
  uint64_t all_of;
  uint64_t any_of;
  uint64_t reported = kWritten;
};
constexpr auto kPagemapScan = _IOWR('f', 16, PagemapScan);

}  // namespace

WriteTracker::WriteTracker(MappedMemory memory, Fd faults) : memory_(std::move(memory)) {
  uffdio_api api{.api = UFFD_API, .features = kFeatureAsynchronous};
  uffdio_register range{.range = {this->memory().base, this->memory().size},
                        .mode = UFFDIO_REGISTER_MODE_WP};
  if (ioctl(faults.get(), UFFDIO_API, &api) == 0 &&
      ioctl(faults.get(), UFFDIO_REGISTER, &range) == 0)
    faults_ = std::move(faults);
}

std::vector<Extent> WriteTracker::Collect() {
  faults_ ? CollectMarked() : hashes_.Compare(memory(), memory_.Written(), log_);
  return log_.Collect();
}

// It protects only the pages that it reports. One that is still the file's stops being so when it
// is written, which shows as well.
void WriteTracker::CollectMarked() {
  const PageFile all = memory();
  std::vector<ScannedRun> runs(4096);
  PagemapScan scan{.flags = kProtectMatching | kRequireAsynchronous,
                   .start = all.base,
                   .end = all.base + all.size,
                   .runs = runs.data(),
                   .most_runs = runs.size(),
                   .inverted = kOfAFile,
                   .all_of = kWritten | kOfAFile,
                   .any_of = kPresent | kSwapped};
  for (; scan.start < scan.end; scan.start = scan.stopped_at) {
    const int count = Checked(ioctl(memory_.pagemap(), kPagemapScan, &scan),
                              "find the pages that a VM has written");
    for (const ScannedRun& run : std::span(runs.data(), count))
      log_.Add(Extent{run.start - all.base, run.end - run.start});
  }
}

}  // namespace bulkhead
