#pragma once

#include "base/io/fd.h"

namespace bulkhead {

// Our standard input is shared with others, so it may not be made non-blocking: a thread reads it.
Fd StandardInputAsPipe();

}  // namespace bulkhead
