// A real nats-server or redis-server on loopback, for the life of a test.
#pragma once

#include "base/io/process.h"

namespace bulkhead {

class LocalServer {
 public:
  enum Kind { kNats, kRedis };

  explicit LocalServer(Kind kind);

  const std::string& url() const { return url_; }
  // By SIGKILL, with the same address and files.
  void Restart();

 private:
  TemporaryFolder folder_;
  uint16_t port_;
  std::string url_;
  Command command_;
  std::optional<Process> process_;
};

}  // namespace bulkhead
