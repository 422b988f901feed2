#include "store/jetstream/nats_version.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {

bool IsSupportedNatsServer(std::string_view version) {
  return !version.empty() && std::isdigit(static_cast<unsigned char>(version.front())) &&
         strverscmp(std::string(version).c_str(), std::string(kOldestNatsServer).c_str()) >= 0;
}

// Since 2.10 any user may ask.
Task<> RequireSupportedServer(Nats& nats) {
  constexpr const char* kSubject = "$SYS.REQ.USER.INFO";
  const uint64_t connection = nats.generation();
  std::optional<NatsMessage> reply;
  const auto error = co_await Failure(StoreResult(nats.Request({.subject = kSubject}), reply));
  if (error && (!nats.connected() || nats.generation() != connection)) throw Error(*error);
  if (error && error->code() == Code::kTimedOut) {
    LogWarning("cannot check the version of the NATS server, unless this user may publish there",
               {{"subject", kSubject}});
    co_return;
  }
  std::string version = "older than 2.10";
  if (reply) {
    const auto answer = nlohmann::json::parse(reply->data, nullptr, /*allow_exceptions=*/false);
    version = answer.is_object() ? answer.value("/server/ver"_json_pointer, "unknown") : "unknown";
  }
  if (IsSupportedNatsServer(version)) co_return;
  Fail(Code::kInvalidArgument,
       "the NATS server is {}; upgrade it to {} or later, which can keep jobs through a power cut",
       version, kOldestNatsServer);
}

}  // namespace bulkhead
