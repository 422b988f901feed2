// Memory for the frames of coroutines. A request makes dozens, most of them too large for malloc's
// quick path, so a few of each size are kept for the next.
#pragma once

#include <cstddef>

namespace bulkhead {

void* AllocateFrame(size_t size);
void FreeFrame(void* frame, size_t size) noexcept;

// A base for a coroutine's promise.
struct RecycledFrame {
  static void* operator new(size_t size) { return AllocateFrame(size); }
  static void operator delete(void* frame, size_t size) noexcept { FreeFrame(frame, size); }
};

}  // namespace bulkhead
