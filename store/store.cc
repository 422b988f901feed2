#include "store/store.h"

#include "base/log.h"

namespace bulkhead {

Store::Store(const Config& config)
    : nats(config.nats().url()),
      blobs(OpenDirectoryBlobStore(Path(config.storage().data_dir()) / "blobs")),
      jobs(jetstream, *blobs, config.jobs()),
      audit(jetstream, jobs.retention()) {}

Task<> Store::Open() {
  while (!co_await Within(5s, nats.WaitUntilConnected())) {
    LogWarning("still waiting for NATS; check nats.url and its password");
  }
  co_await Retry(
      [this] { return All(keys.Ensure(), leases.Ensure(), secrets.Ensure(), webhooks.Ensure()); },
      60s);
  opened = true;
}

std::string Store::Obstacle() const {
  if (!nats.connected()) return "NATS is not reachable";
  return opened ? "" : "JetStream is not ready";
}

}  // namespace bulkhead
