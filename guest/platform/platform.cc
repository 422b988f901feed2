#include "guest/platform/platform.h"

#include <cstdlib>

namespace bulkhead::guest {

Platform& platform() {
  // Only the host sets the environment of the first process.
  static Platform* const instance = [] {
    const char* const vcpus = std::getenv("GVISOR_VCPUS");
    return (vcpus ? NewGvisorPlatform(std::stoi(vcpus)) : NewMicroVmPlatform()).release();
  }();

  return *instance;
}

}  // namespace bulkhead::guest
