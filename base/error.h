// The one error type. Its message names the cause and the way out; its code is what a front end
// maps to an HTTP status or an exit code.
#pragma once

#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/text/format.h"

namespace bulkhead {

enum class Code {
  kInvalidArgument,
  kUnauthenticated,
  kPermissionDenied,
  kNotFound,
  kConflict,  // The request contradicts the current state.
  kTooLarge,
  kExhausted,    // Full for now; worth trying again later.
  kUnavailable,  // A peer is unreachable. What was asked of it may or may not have happened.
  kTimedOut,
  kDataLoss,  // Something stored is damaged or missing.
  kInternal,
};

// As spelled on the wire: "NOT_FOUND".
std::string_view CodeName(Code code);
Code CodeFromName(std::string_view name);

class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }
  // Whether the same request could succeed once a peer is back.
  bool transient() const { return code_ == Code::kUnavailable || code_ == Code::kTimedOut; }

 private:
  Code code_;
};

template <class... Args>
[[noreturn]] void Fail(Code code, fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(code, FormatErased(pattern, fmt::make_format_args(args...)));
}

// Throws "cannot <action>: <what errno means>".
[[noreturn]] void FailWithErrno(std::string_view action, int number = errno);

// Passes on the result of a system call, or throws if it failed.
template <class T>
T Checked(T result, std::string_view action) {
  if (result < 0) FailWithErrno(action);
  return result;
}

}  // namespace bulkhead
