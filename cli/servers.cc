#include "cli/servers.h"

#include "base/error.h"

namespace bulkhead {
namespace {

// The servers run in the data folder, so that no path needs quoting in their files.
Command ServerCommand(const DataFolder& folder, const std::string& program,
                      std::vector<std::string> arguments) {
  const std::optional<Path> path = FindProgram(program);
  if (!path) Fail(Code::kNotFound, "{0} is not installed; install the package {0}", program);
  MakeFolder(folder.path() / "logs");
  arguments.insert(arguments.begin(), *path);
  return {.argv = std::move(arguments), .folder = folder.path(), .fds = {{2, STDERR_FILENO}}};
}

}  // namespace

Command NatsCommand(const DataFolder& folder, const Installation& installation) {
  WriteFile(folder.path() / "nats.conf",
            Format(R"(listen: "127.0.0.1:{}"
log_file: "logs/nats.log"
logfile_size_limit: 64MB
jetstream {{ store_dir: "." }}
authorization {{
  users: [
    {{ user: "bulkhead", password: "{}" }}
    {{ user: "client", password: "{}", permissions: {{
      publish: ["bulkhead.jobs.*", "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST",
                "$JS.API.STREAM.INFO.*"]
      subscribe: ["bulkhead.>", "_INBOX.>"]
    }} }}
  ]
}}
)",
                   installation.nats_port(), installation.nats_password(),
                   installation.nats_client_password()));
  return ServerCommand(folder, "nats-server", {"--config", "nats.conf"});
}

Command RedisCommand(const DataFolder& folder, const Installation& installation) {
  WriteFile(folder.path() / "redis.conf",
            Format(R"(bind 127.0.0.1
port {}
requirepass {}
logfile logs/redis.log
save ""
appendonly no
)",
                   installation.redis_port(), installation.redis_password()));
  return ServerCommand(folder, "redis-server", {"redis.conf"});
}

std::string NatsUrl(const Installation& installation) {
  return Format("nats://bulkhead:{}@127.0.0.1:{}", installation.nats_password(),
                installation.nats_port());
}

std::string NatsClientUrl(const Installation& installation) {
  return Format("nats://client:{}@127.0.0.1:{}", installation.nats_client_password(),
                installation.nats_port());
}

std::string RedisUrl(const Installation& installation) {
  return Format("redis://:{}@127.0.0.1:{}", installation.redis_password(),
                installation.redis_port());
}

}  // namespace bulkhead
