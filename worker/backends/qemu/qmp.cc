#include "worker/backends/qemu/qmp.h"

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "worker/backends/qemu/imprint/layout.h"

namespace bulkhead {

Qmp::Qmp(Fd socket) : stream_(std::move(socket)) {
  listener_.Spawn([this]() -> Task<> {
    ending_ = co_await Failure(Listen());
    heard_.Notify();
  });
}

Task<> Qmp::Execute(std::string_view command) { return Execute(command, nlohmann::json::object()); }

Task<> Qmp::Execute(std::string_view command, nlohmann::json arguments) {
  const auto turn = co_await turn_.Acquire();
  const auto exchange = [&]() -> Task<> {
    const nlohmann::json request = {
        {"execute", command}, {"arguments", arguments}, {"id", ++last_id_}};
    co_await stream_.Write(request.dump());
    while (answered_id_ != last_id_) co_await NextMessage();
  };
  co_await WithDeadline(30s, "QEMU's answer", exchange());
  if (refusal_) Fail(Code::kInternal, "QEMU says {}", Quote(*refusal_));
}

Task<> Qmp::AwaitMigration() {
  while (migration_status_ != "completed") {
    if (migration_status_ == "failed") Fail(Code::kInternal, "QEMU cannot load the device state");
    co_await NextMessage();
  }
}

Task<> Qmp::AwaitStopByDisk() {
  while (!std::exchange(stopped_by_disk_, false)) co_await NextMessage();
}

Task<> Qmp::AwaitRecorder(std::function<void()> start) {
  const auto turn = co_await turn_.Acquire();  // A command would be in the imprint, half read.
  recorded_ = false;                           // Nobody may have waited for the last.
  start();
  while (!recorded_) co_await NextMessage();
}

Task<> Qmp::Listen() {
  BufferedReader reader(stream_);
  while (const std::optional<std::string> line = co_await reader.ReadLine(64_KiB)) {
    Note(*line);
    heard_.Notify();
  }
  Fail(Code::kUnavailable, "QEMU has exited");
}

void Qmp::Note(std::string_view line) {
  try {
    const auto message = nlohmann::json::parse(line);
    const std::string event = message.value("event", "");
    if (event == "MIGRATION") migration_status_ = message.at("data").at("status");
    if (event == "BLOCK_IO_ERROR" && message.at("data").at("action") == "stop")
      stopped_by_disk_ = true;
    if (event == imprint::kRecordedEvent) recorded_ = true;
    if (!message.contains("id")) return;
    answered_id_ = message.at("id");
    refusal_.reset();
    if (message.contains("error")) refusal_ = message.at("error").value("desc", "");
  } catch (const nlohmann::json::exception&) {
    Fail(Code::kInternal, "QEMU sent a malformed message");
  }
}

Task<> Qmp::NextMessage() {
  if (ending_) throw Error(*ending_);
  co_await heard_.Wait();
}

}  // namespace bulkhead
