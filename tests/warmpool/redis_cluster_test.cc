// The registry in a real Redis Cluster.
#include <csignal>

#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/warmpool/offers.h"

namespace bulkhead {
namespace {

class ClusterMember {
 public:
  std::string Ask(std::vector<std::string> command) {
    return Await(redis_.Call(std::move(command))).text;
  }
  bool Reports(std::vector<std::string> command, std::string_view text) {
    return Ask(std::move(command)).find(text) != std::string::npos;
  }
  void Meet(const ClusterMember& other) {
    Ask({"CLUSTER", "MEET", "127.0.0.1", other.port(), other.bus_port_});
  }

  std::string id() { return Ask({"CLUSTER", "MYID"}); }
  std::string port() const { return std::to_string(server_.port()); }
  const LocalServer& server() const { return server_; }

 private:
  const std::string bus_port_ = std::to_string(FreePort());
  const LocalServer server_{
      LocalServer::kRedis,
      {"--cluster-enabled", "yes", "--cluster-port", bus_port_, "--requirepass", "word",
       // Each node is to have what the test gives it, however little that is.
       "--cluster-allow-replica-migration", "no"}};
  Redis redis_{"redis://:word@127.0.0.1:" + port()};
};

class RedisCluster : public testing::Test {
 protected:
  RedisCluster() {
    first_.Ask({"CLUSTER", "ADDSLOTSRANGE", "0", "0"});
    second_.Ask({"CLUSTER", "ADDSLOTSRANGE", "1", "16383"});
    first_.Ask({"CLUSTER", "SET-CONFIG-EPOCH", "1"});
    second_.Ask({"CLUSTER", "SET-CONFIG-EPOCH", "2"});
    first_.Meet(second_);
    for (ClusterMember* member : {&first_, &second_}) {
      EXPECT_TRUE(
          Eventually([&] { return member->Reports({"CLUSTER", "INFO"}, "cluster_state:ok"); }));
    }
  }

  static Config::Redis Through(const ClusterMember& member) {
    Config::Redis config;
    config.set_url("redis://:word@127.0.0.1:" + member.port());
    return config;
  }

  static Task<> Announce(Registry& registry, std::string name) {
    co_await registry.Announce(WorkerNamed(name), OfferOf(1));
  }

  ClusterMember first_;
  ClusterMember second_;
};

// One test, because a cluster takes seconds to form.
TEST_F(RedisCluster, TheRegistryIsFoundThroughAnyNodeAsItMovesAndAfterThatNodeHasGone) {
  Registry through_first(Through(first_), 10min);
  Registry through_second(Through(second_), 10min);
  Await(All(Announce(through_first, "a"), Announce(through_first, "b"),
            Announce(through_second, "c")));
  EXPECT_TRUE(first_.Reports({"INFO", "errorstats"}, "errorstat_MOVED"));
  EXPECT_EQ(Await(through_second.Status()).workers_size(), 3);
  EXPECT_EQ(Await(through_first.TryClaim(JobRequest())).granted.at(0).worker.name(), "c");

  const std::string slot = second_.Ask({"CLUSTER", "KEYSLOT", "{pool}"});
  first_.Ask({"CLUSTER", "SETSLOT", slot, "IMPORTING", second_.id()});
  second_.Ask({"CLUSTER", "SETSLOT", slot, "MIGRATING", first_.id()});
  for (std::string key; !(key = second_.Ask({"RANDOMKEY"})).empty();) {
    second_.Ask({"MIGRATE", "127.0.0.1", first_.port(), key, "0", "60000", "AUTH", "word"});
    EXPECT_THAT(ErrorOf(through_first.Status()), StartsWith("UNAVAILABLE")) << key;
  }
  for (ClusterMember* member : {&first_, &second_})
    member->Ask({"CLUSTER", "SETSLOT", slot, "NODE", first_.id()});
  EXPECT_EQ(Await(through_first.TryClaim(JobRequest())).granted.at(0).worker.name(), "b");

  first_.Ask({"CONFIG", "SET", "cluster-node-timeout", "600000"});
  second_.server().Kill(SIGKILL);
  EXPECT_EQ(Await(Retry([&] { return through_second.Status(); }, 60s)).workers_size(), 3);
}

}  // namespace
}  // namespace bulkhead
