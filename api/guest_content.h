// Which headers may pass between a client and a guest. A browser believes a reply to speak for the
// host that it came from, and sends that host's credentials unasked.
#pragma once

#include "base/http/message.h"
#include "model/names.h"

namespace bulkhead {

// Where a browser takes a guest's page to be from.
enum class PageOrigin {
  kApi,  // Reached by a path or by headers, at the api's own host name.
  kOwn,  // Reached at <port>-<id>.<domain>.
};

// Removes our keys and tokens. A guest's server may have a use of its own for the same headers, so
// other values stay.
void RemoveCredentials(Headers& request, const Tenant& tenant, std::string_view admin_key);
// Removes what belongs to the api's origin.
void ConfineRequest(Headers& request, PageOrigin origin);
// Leaves the page no say beyond its own origin, and gives it an opaque one in place of the api's.
void ConfineReply(Headers& reply, PageOrigin origin);

// For a guest's file, which no browser may run.
Headers DownloadHeaders();

}  // namespace bulkhead
