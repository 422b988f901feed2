// What an API key may do. Each role may do all that the one before it may.
#pragma once

#include <string_view>

#include "schemas/admin.pb.h"

namespace bulkhead {

enum class Role { kViewer, kRunner, kOwner, kAdmin };

std::string NameOf(Role role);
// Throws kInvalidArgument. A key that names none has the rights that it had in Bulkhead 0.1.
Role RoleOf(const ApiKey& key);

}  // namespace bulkhead
