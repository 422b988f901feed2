#pragma once

#include "base/io/fd.h"

namespace bulkhead {

enum class InputState {
  kNone,  // A terminal, /dev/null, or closed.
  kSilent,
  kFlowing,
  kComplete,  // A file, or a pipe that nobody writes to any more.
};

// At this moment. It takes nothing from it.
InputState StateOfStandardInput();

// Our standard input is shared with others, so it may not be made non-blocking: a thread reads it.
Fd StandardInputAsPipe();

}  // namespace bulkhead
