// In place of base/random_bytes.cc, log.cc, io/disk.cc and io/tcp.cc.
#include <algorithm>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/log.h"
#include "base/text/text.h"
#include "tests/simulation/world/world.h"

namespace bulkhead {

using simulation::TheWorld;

std::string RandomBytes(size_t count) {
  std::string bytes;
  while (bytes.size() < count) AppendLittleEndian(bytes, TheWorld().chance.Next());
  bytes.resize(count);
  return bytes;
}

void ConfigureLog(LogSettings) {}

void Log(LogLevel level, std::string_view message, LogFields fields) {
  simulation::World& world = TheWorld();
  std::string line = Format("log: {}", message);
  for (const LogField& field : fields) line += Format(", {}={}", field.name, field.value);
  line =
      ReplaceAll(line, world.folder.path().native(), "");  // The one name that is not the seed's.
  level == LogLevel::kDebug ? world.history.Trace(line) : world.history.Tell(line);
}

DiskSpace DiskSpaceAt(const Path& path) {
  constexpr uint64_t kCapacity = 1024 * 1024_MiB;
  const bool holds_blobs = std::ranges::count(path, "blobs") > 0;
  return {kCapacity, holds_blobs && TheWorld().blobs_full.Strikes() ? 0 : kCapacity};
}

void Sync(const Path&) {}
void MakeFolderDurably(const Path& path) { MakeFolder(path); }

Fd Listen(std::string_view address) { return TheWorld().network.Listen(Endpoint::Parse(address)); }
Endpoint LocalEndpoint(const Fd& socket) { return simulation::Network::EndpointOf(socket); }
Task<Fd> Connect(Endpoint endpoint) { return TheWorld().network.Connect(std::move(endpoint)); }

}  // namespace bulkhead
