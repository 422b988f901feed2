#include "guest/platform/platform.h"

#include <cstdlib>

namespace bulkhead::guest {

Platform& platform() {
  // Only the host sets the environment of the first process.
  static Platform* const instance =
      (std::getenv("BULKHEAD_GVISOR") ? NewGvisorPlatform() : NewMicroVmPlatform()).release();
  return *instance;
}

}  // namespace bulkhead::guest
