// In place of base/clients/redis.cc. The URL names the client's own host.
#include "base/clients/redis.h"

#include "base/async/combinators.h"
#include "tests/simulation/world/world.h"

namespace bulkhead {

using simulation::TheWorld;

class Redis::Connection {
 public:
  explicit Connection(std::string host) : host_(std::move(host)) {}

  Task<RedisValue> Exchange(std::function<RedisValue()> run, bool& reachable) {
    const auto reply = std::make_shared<Promise<RedisValue>>();
    if (!TheWorld().network.at(host_).cut_from_the_rest.Strikes()) {
      up_.Send([run = std::move(run), reply, down = down_] {
        try {
          down->Send([reply, value = run()] { reply->Resolve(value); });
        } catch (const Error& error) {
          TheWorld().Fail(error.what());
        }
      });
    }
    std::optional<RedisValue> value = co_await Within(2s, reply->Take());
    reachable = value.has_value();
    if (!value) Fail(Code::kTimedOut, "a Redis command took more than 2 s");
    co_return std::move(*value);
  }

 private:
  std::string host_;
  simulation::Wire up_{host_};
  std::shared_ptr<simulation::Wire> down_ = std::make_shared<simulation::Wire>(host_);
};

Redis::Redis(const ServerAccess& server)
    : url_(Url::Parse(server.url, "redis", 6379)),
      connection_(std::make_shared<Connection>(url_.endpoint.host)) {}

Task<RedisValue> Redis::Call(std::vector<std::string> command) {
  return connection_->Exchange(
      [command = std::move(command)] { return TheWorld().redis.Call(command); }, reachable_);
}

Task<RedisValue> Redis::Eval(std::string_view script, const std::vector<std::string>& keys,
                             std::vector<std::string> arguments) {
  return connection_->Exchange(
      [script, keys, arguments = std::move(arguments)] {
        return TheWorld().redis.Eval(script, keys, arguments);
      },
      reachable_);
}

}  // namespace bulkhead
