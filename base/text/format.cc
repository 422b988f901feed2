#define FMT_HEADER_ONLY
#include "base/text/format.h"

#include <fmt/format.h>

namespace bulkhead {

std::string FormatErased(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

}  // namespace bulkhead
