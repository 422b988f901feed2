// A pipelined Redis client on the event loop, with hiredis as its codec.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/sync.h"
#include "base/clients/server_access.h"
#include "base/http/message.h"

namespace bulkhead {

struct RedisValue {
  std::string text;  // Of a string, a status or an integer.
  std::vector<RedisValue> elements;
};

// Connects when it is first used, and again after any failure or a failover. In a Redis Cluster it
// keeps one connection, to the node that it was last sent to, so give all keys one hash tag.
class Redis {
 public:
  explicit Redis(const ServerAccess& server);
  // redis[s]://[user:password@]host[:port][/database]
  explicit Redis(const std::string& url);

  // An error reply is kInternal. Without a writable server it is kUnavailable or kTimedOut.
  Task<RedisValue> Call(std::vector<std::string> command);
  // Runs a Lua script, which is atomic. Its text crosses each connection once. It may touch only
  // `keys`, by which a cluster or a proxy routes it.
  Task<RedisValue> Eval(std::string_view script, const std::vector<std::string>& keys,
                        std::vector<std::string> arguments);

  // Whether the last call reached the server.
  bool reachable() const { return reachable_; }

 private:
  class Connection;
  using Digests = std::map<std::string, std::string, std::less<>>;  // By script.
  using Script = Digests::value_type;

  // `words` are a command, or else what follows the script in EVAL.
  Task<RedisValue> Send(const Script* script, std::vector<std::string> words);
  Task<RedisValue> SendToOwner(const Script* script, std::vector<std::string> words);
  Task<std::shared_ptr<Connection>> CurrentConnection();
  Task<std::shared_ptr<Connection>> NewConnection(Endpoint node);

  Url url_;
  std::shared_ptr<const TlsClient> tls_;
  Digests digests_;
  bool reachable_ = false;
  Semaphore connecting_{1};
  std::shared_ptr<Connection> connection_;
  std::optional<Endpoint> redirect_;  // Where the next connection must go.
  // Tried in turn otherwise: the URL's server, and the rest of its cluster in case that is gone.
  std::vector<Endpoint> nodes_{url_.endpoint};
  size_t turn_ = 0;
};

}  // namespace bulkhead
