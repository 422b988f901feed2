#include "tests/simulation/world/redis_server.h"

#include <hiredis/hiredis.h>

#include <span>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace bulkhead::simulation {
namespace {

// Goes before a script, and takes the time from its first two arguments.
constexpr std::string_view kVirtualTime = R"(
local virtual_time, real_redis, ARGV = {ARGV[1], ARGV[2]}, redis, {unpack(ARGV, 3)}
local redis = setmetatable({call = function(command, ...)
  if command == 'TIME' then return virtual_time end
  return real_redis.call(command, ...)
end}, {__index = real_redis})
)";

RedisValue ValueOf(const redisReply& reply) {
  RedisValue value;
  if (reply.type == REDIS_REPLY_INTEGER) value.text = std::to_string(reply.integer);
  if (reply.str) value.text.assign(reply.str, reply.len);
  if (reply.type == REDIS_REPLY_ERROR) Fail(Code::kInternal, "Redis says: {}", value.text);
  for (const redisReply* element : std::span(reply.element, reply.elements))
    value.elements.push_back(ValueOf(*element));
  return value;
}

}  // namespace

void RedisServer::Disconnect::operator()(redisContext* connection) const { redisFree(connection); }

RedisServer::RedisServer(const Path& folder)
    : process_({.argv = {FindProgram("redis-server").value(), "--port", "0", "--unixsocket",
                         "redis", "--save", ""},
                .folder = folder}) {
  for (int tries = 0; !connection_ || connection_->err; ++tries) {
    if (tries == 60'000) Fail(Code::kUnavailable, "redis-server does not start");
    std::this_thread::sleep_for(1ms);
    connection_.reset(redisConnectUnix((folder / "redis").c_str()));
  }
}

RedisValue RedisServer::Call(const std::vector<std::string>& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<void, void (*)(void*)> reply(
      redisCommandArgv(connection_.get(), static_cast<int>(words.size()), words.data(),
                       sizes.data()),
      freeReplyObject);
  if (!reply) Fail(Code::kInternal, "lost redis-server: {}", connection_->errstr);
  return ValueOf(*static_cast<redisReply*>(reply.get()));
}

RedisValue RedisServer::Eval(std::string_view script, const std::vector<std::string>& keys,
                             const std::vector<std::string>& arguments) {
  auto known = digests_.find(script);
  if (known == digests_.end()) {
    const RedisValue digest = Call({"SCRIPT", "LOAD", std::string(kVirtualTime).append(script)});
    known = digests_.emplace(script, digest.text).first;
  }
  const Duration now = WallNow().time_since_epoch();
  std::vector<std::string> command = {"EVALSHA", known->second, std::to_string(keys.size())};
  command.insert(command.end(), keys.begin(), keys.end());
  command.insert(command.end(), {std::to_string(now / 1s), std::to_string(now % 1s / 1us)});
  command.insert(command.end(), arguments.begin(), arguments.end());
  return Call(command);
}

}  // namespace bulkhead::simulation
