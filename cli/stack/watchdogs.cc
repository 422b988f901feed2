#include "cli/stack/watchdogs.h"

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/clients/nats.h"
#include "base/clients/redis.h"
#include "base/io/disk.h"

namespace bulkhead {
namespace {

constexpr Duration kProbeInterval = 2s;
// In probes, not seconds, so that it does not count if we were stopped along with the server.
constexpr int kSilenceLimit = 6;
constexpr int kStartUpLimit = 300;  // JetStream first reads all that it has.

// `probe` gives the server's own complaint, or nothing. It throws if there is no answer.
Task<std::string> AwaitFault(const std::function<Task<std::string>()>& probe) {
  for (int left = kStartUpLimit; left > 0;) {
    const Time next = Now() + kProbeInterval;
    std::optional<std::string> complaint;
    co_await Failure(Within(kProbeInterval, StoreResult(probe(), complaint)));
    if (complaint && !complaint->empty()) co_return *complaint;
    left = complaint ? kSilenceLimit : left - 1;
    co_await Sleep(next - Now());
  }
  co_return "it has stopped answering";
}

// A stream that has failed to write takes nothing more until the server restarts. The check takes
// every stream's lock, so it also hangs if one of them does.
Task<std::string> ComplaintOf(Nats& nats) {
  using Json = nlohmann::json;
  co_await nats.WaitUntilConnected();
  const NatsMessage reply = co_await nats.Request(
      {.subject = "$SYS.REQ.SERVER.PING.HEALTHZ", .data = Json{{"details", true}}.dump()});
  const Json health = Json::parse(reply.data, nullptr, /*allow_exceptions=*/false);
  if (!health.is_object()) Fail(Code::kInternal, "NATS's health is not a JSON object");
  for (const Json& error : health.value("/data/errors"_json_pointer, Json::array())) {
    // Others would outlast a restart, or pass without one, as that of a stream which is being made.
    const std::string text = error.value("error", "");
    if (text.find("write error") != text.npos || error.value("type", "") == "JETSTREAM")
      co_return text;
  }
  co_return "";
}

}  // namespace

Task<std::string> WatchNats(std::string url, Path jetstream_folder) {
  Nats nats(url);
  const std::string fault = co_await AwaitFault([&] { return ComplaintOf(nats); });
  // Until there is room it is of more use as it is, since it can be read.
  while (DiskSpaceAt(jetstream_folder).free < 8_MiB) co_await Sleep(kProbeInterval / 4);
  co_return fault;
}

Task<std::string> WatchRedis(std::string url) {
  Redis redis(url);
  co_await Sleep(kProbeInterval / 4);
  co_return co_await AwaitFault([&]() -> Task<std::string> {
    co_await redis.Call({"PING"});
    co_return "";
  });
}

}  // namespace bulkhead
