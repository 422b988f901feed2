#pragma once

#include "base/link/frame.h"

namespace bulkhead {

// One that outlives its decoder's buffer.
inline Frame CopyOf(const FrameView& frame) {
  return {frame.type, frame.ack, frame.stream, std::string(frame.payload)};
}

}  // namespace bulkhead
