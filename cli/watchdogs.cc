#include "cli/watchdogs.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/disk.h"
#include "base/redis.h"
#include "store/jetstream.h"

namespace bulkhead {
namespace {

constexpr Duration kProbeInterval = 2s;
// In probes, not seconds, so that it does not count if we were stopped along with the server.
constexpr int kSilenceLimit = 6;
constexpr int kStartUpLimit = 300;  // JetStream first reads all that it has.

// Ends once `probe` has failed too often in a row.
Task<> AwaitSilence(const std::function<Task<>()>& probe) {
  for (int left = kStartUpLimit; left > 0;) {
    const Time next = Now() + kProbeInterval;
    left = co_await Failure(WithDeadline(kProbeInterval, "a probe", probe())) ? left - 1
                                                                              : kSilenceLimit;
    co_await Sleep(next - Now());
  }
}

}  // namespace

Task<std::string> WatchNats(std::string url, Path jetstream_folder) {
  Nats nats(url);
  JetStream jetstream(nats);
  co_await Within(kProbeInterval, nats.WaitUntilConnected());
  // That takes every stream's lock.
  co_await AwaitSilence([&] { return Discard(jetstream.Storage()); });
  // A server that starts without room to repair a stream would leave the stream out.
  while (DiskSpaceAt(jetstream_folder).free < 8_MiB) co_await Sleep(kProbeInterval / 4);
  co_return "it has stopped answering";
}

Task<std::string> WatchRedis(std::string url) {
  Redis redis(url);
  co_await Sleep(kProbeInterval / 4);
  co_await AwaitSilence([&] { return Discard(redis.Call({"PING"})); });
  co_return "it has stopped answering";
}

}  // namespace bulkhead
