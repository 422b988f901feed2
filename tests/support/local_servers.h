// A real nats-server or redis-server on loopback, for the life of a test.
#pragma once

#include "base/io/process.h"
#include "schemas/config.pb.h"

namespace bulkhead {

uint16_t FreePort();

class LocalServer {
 public:
  enum Kind { kNats, kRedis };

  // In `arguments`, "{port}" stands for its port.
  explicit LocalServer(Kind kind, const std::vector<std::string>& arguments = {});

  const std::string& url() const { return url_; }
  uint16_t port() const { return port_; }
  pid_t pid() const { return process_->pid(); }
  void Kill(int signal) const { process_->Kill(signal); }
  // By SIGSTOP. Returns once it has stopped, since its threads run on for a while after the signal.
  void Freeze() const;
  // By SIGKILL, with the same address and files.
  void Restart();

 private:
  TemporaryFolder folder_;
  uint16_t port_;
  std::string url_;
  Command command_;
  std::optional<Process> process_;
};

inline Config::Redis RedisConfig(const LocalServer& server) {
  Config::Redis config;
  config.set_url(server.url());
  return config;
}

}  // namespace bulkhead
