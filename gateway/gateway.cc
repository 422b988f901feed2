#include "gateway/gateway.h"

#include <malloc.h>
#include <sys/prctl.h>

#include "base/io/disk.h"
#include "base/io/socket.h"
#include "base/monitor.h"
#include "base/text/text.h"
#include "gateway/net/control_plane.h"
#include "gateway/orders.h"
#include "gateway/secrets/stored_vault.h"
#include "gateway/stored_audit.h"
#include "gateway/webhooks.h"
#include "model/egress/secret.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxSandboxes = 100'000;

std::string ReadKey(const Path& file) {
  if (Exists(file)) return ReadFile(file, 1_MiB);
  Fail(Code::kNotFound, "{} is missing; `bulkhead keygen` makes an installation's keys",
       Quote(file.native()));
}

// The private half is written last, so that a pair which a crash left unfinished is made again.
void WriteKeyPair(const Path& public_file, std::string_view public_half, const Path& private_file,
                  std::string_view private_half) {
  MakeFolderDurably(public_file.parent_path());
  MakeFolderDurably(private_file.parent_path());
  WriteFileDurably(public_file, public_half, 0644);
  WriteFileDurably(private_file, private_half);
}

}  // namespace

Task<> RunGateway(Config config) {
  prctl(PR_SET_DUMPABLE, 0);  // No core file, and no reading of our memory by the same user.
  // Buffers come and go with every chunk. By default malloc would return their pages to the kernel
  // each time, and faulting them in again would cost as much as the encryption.
  mallopt(M_MMAP_THRESHOLD, 2_MiB);
  mallopt(M_TRIM_THRESHOLD, 8_MiB);

  const Config::Gateway& settings = config.gateway();
  egress::CheckConfiguredPolicies(settings);
  Authority authority({ReadKey(settings.ca_certificate()), ReadKey(settings.ca_key())});
  const Dialer dialer(settings, co_await FindControlPlane(config));
  Store store(config);
  StoredVault vault(settings, store.secrets, ReadKey(settings.sealing_private_key()));

  MakeFolder(Path(settings.socket()).parent_path());
  const std::optional<Fd> lock = TryLock(settings.socket() + ".lock");
  if (!lock) Fail(Code::kConflict, "a gateway serves {} already", Quote(settings.socket()));
  StoredAudit audit(store.audit, settings.socket() + ".audit");
  const Services services{settings, authority, dialer, vault, audit};
  const auto use_store = [&]() -> Task<> {
    co_await store.Open();
    co_await All(audit.StoreLeftovers(), DeliverWebhooks(services, store));
  };
  // Guests do not wait for the store: their audit events do.
  co_await Race(
      ServeConnections(ListenUnix(settings.socket()), kMaxSandboxes,
                       [&](Fd worker) { return ServeOrders(services, std::move(worker)); }),
      use_store(), ServeMonitor(config.monitor().listen(), [&] { return store.Obstacle(); }));
}

void EnsureKeys(const Config::Gateway& config) {
  if (!Exists(config.ca_key())) {
    const Authority::Pem pem = Authority::Generate();
    WriteKeyPair(config.ca_certificate(), pem.certificate, config.ca_key(), pem.key);
  }
  if (!Exists(config.sealing_private_key())) {
    const auto keys = egress::SealingKeys::Generate();
    WriteKeyPair(config.sealing_public_key(), keys.public_key + '\n', config.sealing_private_key(),
                 keys.private_key + '\n');
  }
}

}  // namespace bulkhead::gateway
