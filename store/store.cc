#include "store/store.h"

#include "base/bytes.h"
#include "base/log.h"
#include "store/blobs/blob_cache.h"
#include "store/blobs/s3/blob_store.h"
#include "store/encryption/encrypted_blobs.h"
#include "store/jetstream/nats_version.h"

namespace bulkhead {
namespace {

std::unique_ptr<BlobStore> OpenBlobStore(const Config& config) {
  const Path data_dir = config.storage().data_dir();
  if (config.s3().bucket().empty()) return OpenDirectoryBlobStore(data_dir / "blobs");
  std::unique_ptr<BlobStore> remote = s3::OpenBlobStore(config.s3(), CurrentEnvironment());
  if (config.s3().cache_mib() == 0) return remote;
  // Workers keep their own copies of templates, and a job's blobs are read about once.
  return WithCache(std::move(remote), "chunks", data_dir / "blob-cache",
                   config.s3().cache_mib() * 1_MiB);
}

}  // namespace

Store::Store(const Config& settings)
    : config(settings),
      nats(AccessTo(config.nats())),
      jetstream(nats, config.nats().replicas()),
      blobs(WithEncryption(OpenBlobStore(config), storage_keys, usage)) {}

Task<> Store::Open() {
  while (!co_await Within(5s, nats.WaitUntilConnected())) {
    LogWarning("still waiting for NATS; check nats.url, its credentials and nats.tls_ca",
               {{"error", Obstacle()}});
  }
  co_await Retry([this] { return RequireSupportedServer(nats); }, 60s);
  co_await Retry(
      [this] {
        return All(keys.Ensure(), leases.Ensure(), secrets.Ensure(), webhooks.Ensure(),
                   storage_keys.Ensure(), usage.EnsureIfPresent(), tenants.Open());
      },
      60s);
  opened = true;
}

std::string Store::Obstacle() const {
  if (!nats.refusal().empty()) return "cannot connect to NATS: " + nats.refusal();
  if (!nats.connected()) return "NATS is not reachable";
  if (!opened) return "JetStream is not ready";
  const std::string shortage = reserve.ShortageForRecords();
  if (!leases.write_failure().empty())
    return "NATS takes no writes: " + (shortage.empty() ? leases.write_failure() : shortage);
  return shortage.empty() ? "" : "storage: " + shortage;
}

}  // namespace bulkhead
