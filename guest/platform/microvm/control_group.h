// Linux's control groups, of version 2.
#pragma once

#include <memory>

#include "guest/processes/control_group.h"

namespace bulkhead::guest {

// Once, at boot.
void MountUnifiedGroups();
std::unique_ptr<ControlGroup> NewUnifiedGroup();

}  // namespace bulkhead::guest
