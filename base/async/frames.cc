#include "base/async/frames.h"

#include <array>
#include <new>
#include <utility>

#include "base/bytes.h"

namespace bulkhead {
namespace {

#ifdef BULKHEAD_SANITIZE
constexpr size_t kLargestKept = 0;  // Or a use of a frame that has ended would not be noticed.
#else
constexpr size_t kLargestKept = 4_KiB;
#endif
constexpr size_t kSizeStep = 64;
constexpr size_t kMostSpareBytes = 1_MiB;

struct Spare {
  Spare* next;
};

thread_local std::array<Spare*, kLargestKept / kSizeStep + 1> spares_by_size;
thread_local size_t spare_bytes = 0;

size_t StepsFor(size_t size) { return (size + kSizeStep - 1) / kSizeStep; }

}  // namespace

void* AllocateFrame(size_t size) {
  if (size > kLargestKept) return ::operator new(size);
  const size_t steps = StepsFor(size);
  Spare*& first = spares_by_size[steps];
  if (!first) return ::operator new(steps * kSizeStep);
  spare_bytes -= steps * kSizeStep;
  return std::exchange(first, first->next);
}

void FreeFrame(void* frame, size_t size) noexcept {
  if (size > kLargestKept || spare_bytes > kMostSpareBytes) return ::operator delete(frame);
  Spare*& first = spares_by_size[StepsFor(size)];
  first = new (frame) Spare{first};
  spare_bytes += StepsFor(size) * kSizeStep;
}

}  // namespace bulkhead
