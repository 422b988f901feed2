// How a browser shows that it has signed in.
//
// A session's secret has two halves. One is an HttpOnly cookie, which no script can read. But a
// browser sends a cookie to every port of its host, a forwarded guest's too, and with other pages'
// requests. So the other half is a header, which only the console's own origin knows.
#pragma once

#include "api/client/system.h"

namespace bulkhead::console {

bool HasSession(const HttpRequest& request);
// Throws kUnauthenticated, or kPermissionDenied for a request of another origin's page.
Task<Caller> AuthenticateSession(System& system, const HttpRequest& request);

// The body is a ticket, and that of the reply is the header's half.
Task<HttpResponse> SignIn(System& system, HttpRequest& request);
Task<HttpResponse> SignOut(System& system, HttpRequest& request);

}  // namespace bulkhead::console
