// The way in for apis and dispatchers under one lease, and the lease that tells them of it.
#pragma once

#include "base/link/handshake.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"

namespace bulkhead {

// Where apis reach a worker that listens on `bound`, and whose connection to NATS leaves from
// `own_host`.
Endpoint AdvertisedEndpoint(const Config::Worker& config, const Endpoint& bound,
                            const std::string& own_host);
bool LinksUseTls(const Config::Worker& config, const Endpoint& bound);

struct LinkListener {
  LinkListener(const Config::Worker& config, const Endpoint& bound, const std::string& own_host);

  Handshake handshake;
  WorkerLease lease;
};

}  // namespace bulkhead
