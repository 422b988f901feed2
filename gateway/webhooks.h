// Posts finished jobs to their webhooks, in the Standard Webhooks format.
//
// The gateway does this because only it can open the signing secret, and because a webhook is a
// request to wherever a user says: it passes the tenant's ceiling and the address checks, and is
// audited, like one from a guest.
#pragma once

#include "gateway/connection.h"
#include "store/store.h"

namespace bulkhead::gateway {

// Until it is cancelled. A webhook leaves its queue only when it is delivered, forbidden or a day
// old.
Task<> DeliverWebhooks(Services services, Store& store);

}  // namespace bulkhead::gateway
