// The error that says no. Whoever catches it audits the reason and tells the guest the message, so
// that must never quote a secret, a query or anything an origin sent.
#pragma once

#include "base/async/task.h"
#include "base/error.h"
#include "schemas/audit.pb.h"

namespace bulkhead::gateway {

using Reason = AuditEvent::Reason;

class Refusal : public Error {
 public:
  Refusal(Reason reason, const std::string& message)
      : Error(Code::kPermissionDenied, message), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

template <class... Args>
[[noreturn]] void Refuse(Reason reason, fmt::format_string<const Args&...> pattern,
                         const Args&... args) {
  throw Refusal(reason, Format(pattern, args...));
}

// What `work` was refused with, if anything. Any other error is a refusal with the reason FAILED.
inline Task<std::optional<Refusal>> Refused(Task<> work) {
  try {
    co_await work;
  } catch (const Refusal& refusal) {
    co_return refusal;
  } catch (const Error& error) {
    co_return Refusal(AuditEvent::FAILED, error.what());
  }
  co_return std::nullopt;
}

}  // namespace bulkhead::gateway
