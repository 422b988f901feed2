// {fmt} behind its light header. The heavy one is compiled once, in format.cc, which also lets the
// guest agent link statically where the distribution has no libfmt.a.
#pragma once

#include <fmt/core.h>

#include <string>

namespace bulkhead {

std::string FormatErased(fmt::string_view pattern, fmt::format_args args);

template <class... Args>
std::string Format(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return FormatErased(pattern, fmt::make_format_args(args...));
}

}  // namespace bulkhead
