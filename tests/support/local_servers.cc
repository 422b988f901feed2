#include "tests/support/local_servers.h"

#include <csignal>

#include "base/io/socket.h"
#include "tests/support/async.h"

namespace bulkhead {

LocalServer::LocalServer(Kind kind) : port_(LocalEndpoint(Listen("127.0.0.1:0")).port) {
  const std::string port = std::to_string(port_);
  url_ = Format("{}://127.0.0.1:{}", kind == kNats ? "nats" : "redis", port);
  command_.folder = folder_.path();
  if (kind == kNats) {
    command_.argv = {
        FindProgram("nats-server").value(), "-a", "127.0.0.1", "-p", port, "-js", "-sd", "."};
  } else {
    command_.argv = {
        FindProgram("redis-server").value(), "--bind", "127.0.0.1", "--port", port, "--save", ""};
  }
  Restart();
}

void LocalServer::Restart() {
  if (process_) {
    process_->Kill(SIGKILL);
    Await(process_->Wait());
  }
  process_.emplace(command_);
  Await(Retry([&] { return Connect({"127.0.0.1", port_}); }, 30s));
}

}  // namespace bulkhead
