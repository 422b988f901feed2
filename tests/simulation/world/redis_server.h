// A real redis-server, so that the real scripts run. It is called without a turn of the loop, which
// makes each command an instant of virtual time.
#pragma once

#include "base/clients/redis.h"
#include "base/io/process.h"

struct redisContext;

namespace bulkhead::simulation {

class RedisServer {
 public:
  explicit RedisServer(const Path& folder);

  // An error reply is kInternal.
  RedisValue Call(const std::vector<std::string>& command);
  // The script's TIME is the virtual clock's.
  RedisValue Eval(std::string_view script, const std::vector<std::string>& keys,
                  const std::vector<std::string>& arguments);

 private:
  struct Disconnect {
    void operator()(redisContext* connection) const;
  };

  Process process_;
  std::unique_ptr<redisContext, Disconnect> connection_;
  std::map<std::string, std::string, std::less<>> digests_;  // By script.
};

}  // namespace bulkhead::simulation
