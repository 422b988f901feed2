// A client of QEMU's machine protocol. QEMU runs a hostile guest, so its replies are bounded too.
#pragma once

#include <string>

#include "base/async/sync.h"
#include "base/io/fd_stream.h"

namespace bulkhead {

class Qmp {
 public:
  explicit Qmp(Fd socket) : stream_(std::move(socket)) {}

  // `arguments` is a JSON object.
  Task<> Execute(std::string_view command, std::string_view arguments = "{}");
  // Until an incoming migration has completed. Its events must have been turned on.
  Task<> AwaitMigration();

 private:
  // Reads one message. Returns whether it was the reply to the last command.
  Task<bool> ReadMessage();

  FdStream stream_;
  BufferedReader reader_{stream_};
  Semaphore turn_{1};
  uint64_t last_id_ = 0;
  std::string migration_status_;
};

}  // namespace bulkhead
