// The last release, which `./dev bench` builds for the benchmarks that compare with it.
#pragma once

#include <cstdlib>

#include "base/error.h"
#include "base/io/files.h"

namespace bulkhead {

// Its sources, with build/ and servers/.
inline Path ReleaseFolder() {
  const char* const folder = std::getenv("BULKHEAD_TEST_RELEASE");
  if (folder) return folder;
  Fail(Code::kInvalidArgument,
       "BULKHEAD_TEST_RELEASE must name the release's folder, as ./dev bench has it do");
}

}  // namespace bulkhead
