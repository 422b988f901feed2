#include "api/nats/nats_clients.h"

#include "api/nats/authority.h"
#include "api/nats/relay.h"
#include "base/async/combinators.h"
#include "base/log.h"
#include "model/config.h"

namespace bulkhead {

Task<> ServeNatsClients(System& system) {
  if (system.config.nats().system_url().empty()) co_return;
  ServerAccess access = AccessTo(system.config.nats());
  access.url = system.config.nats().system_url();
  access.credentials_file.clear();
  Nats nats(access);
  const auto complain = [&]() -> Task<> {
    while (!co_await Within(10s, nats.WaitUntilConnected()))
      LogWarning("keys do not work on NATS yet; check nats.system_url",
                 {{"error", nats.refusal()}});
  };
  co_await All(RunNatsAuthority(system, nats), RunNatsRelay(system.store, nats), complain());
}

}  // namespace bulkhead
