// A pipelined Redis client on the event loop, with hiredis as its codec.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/async/sync.h"
#include "base/http/message.h"

namespace bulkhead {

struct RedisValue {
  bool nil = false;
  std::string text;  // Of a string, a status or an integer.
  std::vector<RedisValue> elements;
};

// Connects when it is first used, and again after any failure.
class Redis {
 public:
  // redis://[user:password@]host[:port][/database]
  explicit Redis(const std::string& url);

  // An error reply is kInternal. Without a server it is kUnavailable or kTimedOut.
  Task<RedisValue> Call(std::vector<std::string> command);
  // Runs a Lua script, which is atomic.
  Task<RedisValue> Eval(std::string_view script, std::vector<std::string> arguments);

  // Whether the last call reached the server.
  bool reachable() const { return reachable_; }

 private:
  class Connection;
  Task<RedisValue> ConnectAndCall(const std::vector<std::string>& command);

  Url url_;
  bool reachable_ = false;
  Semaphore connecting_{1};
  std::shared_ptr<Connection> connection_;
};

}  // namespace bulkhead
