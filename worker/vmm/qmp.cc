#include "worker/vmm/qmp.h"

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text.h"

namespace bulkhead {

Task<> Qmp::Execute(std::string_view command, std::string_view arguments) {
  const auto turn = co_await turn_.Acquire();
  const auto exchange = [&]() -> Task<> {
    co_await stream_.Write(
        Format(R"({{"execute":"{}","arguments":{},"id":{}}})", command, arguments, ++last_id_));
    while (!co_await ReadMessage()) {
    }
  };
  co_await WithDeadline(30s, "QEMU's answer", exchange());
}

Task<> Qmp::AwaitMigration() {
  const auto turn = co_await turn_.Acquire();
  while (migration_status_ != "completed") {
    if (migration_status_ == "failed") Fail(Code::kInternal, "QEMU cannot load the device state");
    co_await ReadMessage();
  }
}

Task<bool> Qmp::ReadMessage() {
  const std::optional<std::string> line = co_await reader_.ReadLine(64_KiB);
  if (!line) Fail(Code::kUnavailable, "QEMU has exited");
  try {
    const auto message = nlohmann::json::parse(*line);
    if (message.value("event", "") == "MIGRATION")
      migration_status_ = message.at("data").at("status");
    if (message.value("id", uint64_t{0}) != last_id_) co_return false;
    if (!message.contains("error")) co_return true;
    Fail(Code::kInternal, "QEMU says {}", Quote(message.at("error").value("desc", "")));
  } catch (const nlohmann::json::exception&) {
    Fail(Code::kInternal, "QEMU sent a malformed message");
  }
}

}  // namespace bulkhead
