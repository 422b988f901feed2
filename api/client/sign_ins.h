// A browser's stand-ins for an API key: a ticket that works once, and the session that it becomes.
// Only their digests are stored, and both end with the key.
#pragma once

#include "api/client/callers.h"
#include "schemas/console.pb.h"

namespace bulkhead {

class SignIns {
 public:
  static constexpr Duration kTicketLife = 1h;
  static constexpr Duration kSessionLife = 7 * 24h;

  SignIns(Store& store, Callers& callers) : store_(store), callers_(callers) {}

  Task<std::string> IssueTicket(const Caller& caller);
  // These two throw kUnauthenticated. `session` is a secret of the caller's making.
  Task<> Redeem(std::string_view ticket, std::string_view session);
  Task<Caller> Authenticate(std::string_view session);
  Task<> End(std::string_view session);

 private:
  Task<std::optional<Caller>> HolderOf(const SignInRecord& record);

  Store& store_;
  Callers& callers_;
};

}  // namespace bulkhead
