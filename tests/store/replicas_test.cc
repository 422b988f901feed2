// JetStream on three real nodes.
#include <csignal>
#include <deque>
#include <nlohmann/json.hpp>

#include "base/http/client.h"
#include "base/text/text.h"
#include "store/jetstream/consumer.h"
#include "store/records/held_lease.h"
#include "tests/support/async.h"
#include "tests/support/isolation.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

class Replicas : public testing::Test {
 protected:
  static constexpr uint16_t kFirstMonitorPort = 8220;

  Replicas() {
    // No port that the kernel hands out is this low, and the network is this program's own.
    const std::vector<std::string> routes = {"nats://127.0.0.1:6220", "nats://127.0.0.1:6221",
                                             "nats://127.0.0.1:6222"};
    for (const std::string& route : routes) {
      nodes_.emplace_back(LocalServer::kNats,
                          std::vector<std::string>{
                              "--name", std::to_string(nodes_.size()), "--cluster_name", "test",
                              "--cluster", route, "--routes", Join(routes, ","), "--http_port",
                              std::to_string(kFirstMonitorPort + nodes_.size())});
    }
    nats_.emplace(nodes_[0].url());
    // With 2.10, a node that joins during the first election may not be counted until it rejoins.
    for (size_t i = 0; !Eventually([&] { return PlacesThreeCopies(); }, 3s) && i < 9; ++i) {
      nodes_[2 - i % 3].Restart();
    }
  }

  // A request that comes before an election is never answered.
  bool PlacesThreeCopies() {
    const NatsMessage request{"$JS.API.STREAM.CREATE.probe",
                              R"({"name":"probe","num_replicas":3})"};
    std::optional<NatsMessage> reply;
    Await(Failure(StoreResult(nats_->Request(request, 500ms), reply)));
    return reply && reply->data.find("error") == std::string::npos;
  }

  nlohmann::json ClusterOf(const std::string& operation) {
    const auto ask = [&] { return nats_->Request({"$JS.API." + operation}, 500ms); };
    return nlohmann::json::parse(Await(Retry(ask)).data).value("cluster", nlohmann::json::object());
  }

  bool HasThreeCopies(const std::string& operation) {
    const auto followers = ClusterOf(operation).value("replicas", nlohmann::json::array());
    return followers.size() == 2 && followers[0]["current"] && followers[1]["current"];
  }

  // Of its own copies, whoever leads; -1 until it has loaded that many streams.
  static int MessagesOn(uint16_t node, int streams) {
    HttpClient monitor(Endpoint{"127.0.0.1", static_cast<uint16_t>(kFirstMonitorPort + node)});
    const auto reply = Await(Retry([&] { return monitor.Fetch({"GET", "/jsz"}); }));
    const auto report = nlohmann::json::parse(reply.body);
    return report.value("streams", 0) == streams ? report.value("messages", 0) : -1;
  }

  std::deque<LocalServer> nodes_;
  std::optional<Nats> nats_;
};

TEST_F(Replicas, AreAddedToWhatExistsAndNeverTakenAway) {
  const StreamSpec queue{.name = "queue", .subjects = "queue", .queue_limit = 10};
  JetStream single(*nats_);
  JetStream triple(*nats_, 3);
  Await(Retry([&] { return single.Ensure(queue); }));
  Await(Retry([&] { return single.Publish({"queue", "kept"}); }));  // Until all nodes know of it.
  Await(single.EnsureConsumer("queue", "dispatchers", 5s));

  Await(Retry([&] { return triple.Ensure(queue); }));
  ASSERT_TRUE(Eventually([&] { return HasThreeCopies("STREAM.INFO.queue"); }));
  Await(Retry([&] { return single.Ensure(queue); }));
  EXPECT_TRUE(Eventually([&] { return HasThreeCopies("STREAM.INFO.queue"); }));
  EXPECT_TRUE(Eventually([&] { return HasThreeCopies("CONSUMER.INFO.queue.dispatchers"); }));
  Consumer consumer(triple, "queue");
  EXPECT_EQ(Await(consumer.Next())->data(), "kept");
}

TEST_F(Replicas, LetOneOfRacingWritersWin) {
  JetStream jetstream(*nats_, 3);
  Bucket<JobRecord> bucket(jetstream, "race");
  Await(Retry([&] { return bucket.Ensure(); }));
  const std::string key = "a";
  const JobRecord blank;
  const Versioned<JobRecord> start = Await(Retry([&] { return bucket.Create(key, blank); }));
  const std::function<bool(JobRecord&)> count = [](JobRecord& record) {
    record.set_result_bytes(record.result_bytes() + 1);
    return true;
  };
  std::vector<Task<>> updates;
  std::generate_n(std::back_inserter(updates), 10,
                  [&] { return Discard(bucket.Update(key, start, count)); });
  Await(All(std::move(updates)));
  EXPECT_EQ(Await(bucket.Get(key))->value.result_bytes(), 10);
}

TEST_F(Replicas, KeepALeaseWhenTheLeaderThatItUsesGoesSilent) {
  JetStream founder(*nats_, 3);
  Leases observer(founder);
  Await(Retry([&] { return observer.Ensure(); }));
  ASSERT_TRUE(Eventually([&] { return HasThreeCopies("STREAM.INFO.bulkhead_leases"); }));
  const std::string leader = ClusterOf("STREAM.INFO.bulkhead_leases").at("leader");
  const LocalServer& victim = nodes_.at(std::stoul(leader));

  Nats nats(victim.url());  // It learns of the others from this one.
  JetStream jetstream(nats, 3);
  Leases leases(jetstream);
  HeldLease lease(leases);
  WorkerId worker;
  worker.set_name("w");
  worker.set_instance("1");
  Await(Retry([&] { return lease.Acquire(worker); }));
  const Time acquired_until = lease.trusted_until();
  victim.Freeze();
  TaskSet holding;
  holding.Spawn(lease.Keep());
  ASSERT_TRUE(Eventually([&] { return lease.trusted_until() > acquired_until; }));
  EXPECT_EQ(lease.term(), 1);
  EXPECT_EQ(nats.generation(), 2);

  holding.Cancel();
  Await(Retry([&] { return lease.Release(); }));
  EXPECT_FALSE(Await(Retry([&] { return observer.IsHeld(worker); })));
}

TEST_F(Replicas, DropWhatWasAcknowledgedWhileTheyWereDown) {
  JetStream jetstream(*nats_, 3);
  const StreamSpec queue{.name = "queue", .subjects = "queue", .queue_limit = 10};
  const auto messages = [&] {
    return Await(Retry([&] { return jetstream.State(queue.name); })).messages;
  };
  Await(Retry([&] { return jetstream.Ensure(queue); }));
  ASSERT_TRUE(Eventually([&] { return HasThreeCopies("STREAM.INFO.queue"); }));
  Await(jetstream.Publish({"queue", "done"}));
  Await(jetstream.EnsureConsumer("queue", "dispatchers", 5s));

  ASSERT_TRUE(Eventually([&] { return MessagesOn(2, /*streams=*/2) == 1; }));
  nodes_[2].Kill(SIGKILL);
  ASSERT_EQ(messages(), 1);
  Consumer consumer(jetstream, "queue");
  Await(consumer.Next())->Ack();
  ASSERT_TRUE(Eventually([&] { return messages() == 0; }));
  // A new leader compacts the consumer's log, and the acknowledgement with it.
  for (int i = 0; i < 2; ++i) ClusterOf("CONSUMER.LEADER.STEPDOWN.queue.dispatchers");

  nodes_[2].Restart();
  EXPECT_TRUE(Eventually([&] { return MessagesOn(2, /*streams=*/2) == 0; }));
}

TEST(OneNode, RefusesReplicasAndNamesTheSetting) {
  const LocalServer server(LocalServer::kNats);
  Nats nats(server.url());
  Await(nats.WaitUntilConnected());
  EXPECT_THAT(ErrorOf(JetStream(nats, 3).Ensure({.name = "a", .subjects = "a"})),
              HasSubstr("nats.replicas"));
}

}  // namespace
}  // namespace bulkhead
