// The value of --chmod.
#pragma once

#include <sys/types.h>

#include <string_view>

namespace bulkhead::recipe {

// `how` is as for chmod: "755", or "u=rwX,go-w". Throws kInvalidArgument.
mode_t ChangeMode(mode_t mode, std::string_view how);

}  // namespace bulkhead::recipe
