#pragma once

#include "api/json_reply.h"
#include "api/native/routes.h"

namespace bulkhead {

// A route that reads many records, and so waits for memory first.
template <Task<HttpResponse> (*kHandler)(Call&)>
Task<HttpResponse> Listing(Call& call) {
  Reservation memory(call.http.memory());
  co_await memory.Grow(kListMemory);
  co_return co_await kHandler(call);
}

}  // namespace bulkhead
