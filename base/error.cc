#include "base/error.h"

#include <algorithm>
#include <array>
#include <system_error>

namespace bulkhead {
namespace {

constexpr std::array<std::string_view, 11> kCodeNames = {
    "INVALID_ARGUMENT", "UNAUTHENTICATED",    "PERMISSION_DENIED", "NOT_FOUND", "CONFLICT",
    "TOO_LARGE",        "RESOURCE_EXHAUSTED", "UNAVAILABLE",       "TIMED_OUT", "DATA_LOSS",
    "INTERNAL"};

Code CodeForErrno(int number) {
  switch (number) {
    case ENOENT:
      return Code::kNotFound;
    case EACCES:
    case EPERM:
      return Code::kPermissionDenied;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return Code::kInvalidArgument;
    case ENOTEMPTY:
    case EADDRINUSE:
    case EEXIST:
      return Code::kConflict;
    case EDQUOT:
    case EMFILE:
    case ENOMEM:
    case ENOSPC:
      return Code::kExhausted;
    case ECONNREFUSED:
    case ECONNRESET:
    case EHOSTUNREACH:
    case ENETUNREACH:
    case EPIPE:
    case ETIMEDOUT:
      return Code::kUnavailable;
    default:
      return Code::kInternal;
  }
}

}  // namespace

std::string_view CodeName(Code code) { return kCodeNames.at(static_cast<size_t>(code)); }

Code CodeFromName(std::string_view name) {
  const auto* found = std::ranges::find(kCodeNames, name);
  if (found == kCodeNames.end()) return Code::kInternal;
  return static_cast<Code>(found - kCodeNames.begin());
}

void FailWithErrno(std::string_view action, int number) {
  Fail(CodeForErrno(number), "cannot {}: {}", action, std::generic_category().message(number));
}

}  // namespace bulkhead
