// This is the only file that knows Boost.JSON, whose parser keeps no copy of what it reads.
#pragma once

#include <string_view>

#include "base/json/message_builder.h"

namespace bulkhead {

// Throws kInvalidArgument where the text stops being JSON, is nested more than 64 deep, or has a
// value beyond `most_values`.
void FeedJson(std::string_view json, size_t most_values, MessageBuilder& builder);

}  // namespace bulkhead
