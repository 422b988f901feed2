#include "tests/support/local_servers.h"

#include <sys/wait.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/io/socket.h"
#include "base/text/text.h"

namespace bulkhead {

uint16_t FreePort() { return LocalEndpoint(Listen("127.0.0.1:0")).port; }

LocalServer::LocalServer(Kind kind, const std::vector<std::string>& arguments) : port_(FreePort()) {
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
  for (const std::string& each : arguments)
    command_.argv.push_back(ReplaceAll(each, "{port}", port));
  Restart();
}

void LocalServer::Freeze() const {
  Kill(SIGSTOP);
  siginfo_t stop{};
  Checked(waitid(P_PID, pid(), &stop, WSTOPPED | WEXITED | WNOWAIT), "wait for a server to stop");
}

void LocalServer::Restart() {
  if (process_) {
    process_->Kill(SIGKILL);
    Loop::Run(process_->Wait());
  }
  process_.emplace(command_);
  Loop::Run(Retry([&] { return Connect({"127.0.0.1", port_}); }, 30s));
}

}  // namespace bulkhead
