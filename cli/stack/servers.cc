#include "cli/stack/servers.h"

#include "base/clients/nats_jwt.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "base/text/text.h"
#include "store/jetstream/nats_version.h"

namespace bulkhead {
namespace {

// The servers run in the data folder, so that no path needs quoting in their files.
Command ServerCommand(const DataFolder& folder, std::vector<std::string> argv) {
  MakeFolder(folder.path() / "logs");
  return {.argv = std::move(argv), .folder = folder.path(), .fds = {{2, STDERR_FILENO}}};
}

// Some distributions' own is too old, so ./dev and the package bring one.
Task<Path> FindNatsServer() {
  std::optional<Path> server = FindBundledFile("nats-server");
  if (!server) server = FindProgram("nats-server");

  if (!server)
    Fail(Code::kNotFound, "nats-server is not installed; install {} or later", kOldestNatsServer);
  const std::string said = (co_await Capture({.argv = {*server, "--version"}})).out;
  const std::string_view version = Cut(Trim(Cut(said, ':').second), 'v').second;
  if (IsSupportedNatsServer(version)) co_return *server;
  Fail(Code::kInvalidArgument, "{} is version {}; install {} or later, or run ./dev build",
       server->native(), Quote(version), kOldestNatsServer);
}

}  // namespace

// Without max_file_store the limit is a share of what is free at each start, and may then be less
// than what is stored already. Bulkhead's reserve is what keeps the disk from filling.
Task<Command> NatsCommand(const DataFolder& folder, const Installation& installation, bool sync) {
  const Path server = co_await FindNatsServer();
  MakeFolderDurably(folder.jetstream());
  WriteFile(
      folder.path() / "nats.conf",
      Format(R"(listen: "127.0.0.1:{}"
log_file: "logs/nats.log"
logfile_size_limit: 64MB
logfile_max_num: 2
jetstream {{
  store_dir: "."
  max_file_store: {}
  sync_interval: "{}"
}}
authorization {{
  users: [
    {{ user: "bulkhead", password: "{}" }}
    {{ user: "client", password: "{}", permissions: {{
      publish: ["bulkhead.jobs.*", "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST",
                "$JS.API.STREAM.INFO.*"]
      subscribe: ["bulkhead.>", "_INBOX.>"]
    }} }}
  ]
  auth_callout {{ issuer: "{}", account: "$SYS", auth_users: [bulkhead, client, system] }}
}}
accounts {{ $SYS {{ users: [{{ user: "system", password: "{}" }}] }} }}
)",
             installation.nats_port(), DiskSpaceAt(folder.jetstream()).capacity,
             sync ? "always" : "2m", installation.nats_password(),
             installation.nats_client_password(),
             NatsIssuer(installation.nats_password()).public_key(), installation.nats_password()));
  co_return ServerCommand(folder, {server, "--config", "nats.conf"});
}

Command RedisCommand(const DataFolder& folder, const Installation& installation) {
  const std::optional<Path> server = FindProgram("redis-server");
  if (!server)
    Fail(Code::kNotFound, "redis-server is not installed; install the package redis-server");
  WriteFile(folder.path() / "redis.conf",
            Format(R"(bind 127.0.0.1
port {}
requirepass {}
logfile logs/redis.log
save ""
appendonly no
)",
                   installation.redis_port(), installation.redis_password()));
  return ServerCommand(folder, {*server, "redis.conf"});
}

std::string NatsUrl(const Installation& installation) {
  return Format("nats://bulkhead:{}@127.0.0.1:{}", installation.nats_password(),
                installation.nats_port());
}

std::string NatsClientUrl(const Installation& installation) {
  return Format("nats://client:{}@127.0.0.1:{}", installation.nats_client_password(),
                installation.nats_port());
}

std::string NatsSystemUrl(const Installation& installation) {
  return Format("nats://system:{}@127.0.0.1:{}", installation.nats_password(),
                installation.nats_port());
}

std::string RedisUrl(const Installation& installation) {
  return Format("redis://:{}@127.0.0.1:{}", installation.redis_password(),
                installation.redis_port());
}

}  // namespace bulkhead
