// What every protocol does around a request: finds who asks, holds them to the rule, and leaves a
// trace and an entry in the activity log.
#pragma once

#include "api/access/rules.h"
#include "api/native/routes.h"

namespace bulkhead {

// An admin's request with this header acts as that tenant.
constexpr std::string_view kTenantHeader = "Bulkhead-Tenant";

Task<Caller> Identify(System& system, const HttpRequest& request, std::string_view key);
// The same, for one who has been authenticated in another way.
Task<Caller> ActAsNamed(System& system, const HttpRequest& request, Caller caller);

// Throws kPermissionDenied. `sandbox` is the id of the one that is meant, if any is.
Task<> Authorize(System& system, const Rule& rule, const Caller& caller, std::string_view sandbox);

// `event` has what the action was done to. It is logged for each tenant that it concerns. A log
// that cannot be written does not undo what was done, so this does not fail.
Task<> LogActivity(System& system, const Rule& rule, const Caller& caller, ActivityEvent event,
                   std::optional<Error> error, std::optional<Tenant> also = {});

// All of those, and it ends when the caller's key does.
Task<HttpResponse> ServeCall(const Rule& rule, Call& call,
                             std::function<Task<HttpResponse>(Call&)> handler);

}  // namespace bulkhead
