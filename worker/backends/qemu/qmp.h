// A client of QEMU's machine protocol. QEMU runs a hostile guest, so its replies are bounded too.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "base/error.h"
#include "base/io/fd_stream.h"

namespace bulkhead {

// Each call throws once QEMU has exited.
class Qmp {
 public:
  explicit Qmp(Fd socket);

  // Commands run in the order of their calls.
  Task<> Execute(std::string_view command);
  Task<> Execute(std::string_view command, nlohmann::json arguments);
  // Until an incoming migration has completed. Its events must have been turned on.
  Task<> AwaitMigration();
  // Until a disk's error has stopped the VM, since the last call.
  Task<> AwaitStopByDisk();
  // Calls `start`, and waits until the recorder of imprints says that it is done.
  Task<> AwaitRecorder(std::function<void()> start);

 private:
  Task<> Listen();
  void Note(std::string_view line);
  Task<> NextMessage();

  FdStream stream_;
  Semaphore turn_{1};
  uint64_t last_id_ = 0;
  uint64_t answered_id_ = 0;
  std::optional<std::string> refusal_;  // In that answer.
  std::string migration_status_;
  bool stopped_by_disk_ = false;
  bool recorded_ = false;
  std::optional<Error> ending_;
  Signal heard_;
  TaskSet listener_;
};

}  // namespace bulkhead
