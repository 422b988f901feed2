// Carries jobs from the account of keys' clients to the queue, and what is published for tenants
// back.
#pragma once

#include "store/store.h"

namespace bulkhead {

// The subjects are "bulkhead.KIND.TENANT.ID".
constexpr std::array kRelayedKinds = {"results", "sandboxes", "alerts"};
// Of the apis' subscriptions, so that one of them takes each message.
constexpr const char* kApiGroup = "bulkhead-apis";

Task<> RunNatsRelay(Store& store, Nats& clients);

}  // namespace bulkhead
