#include "dispatcher/fleet_metrics.h"

#include "base/metrics.h"
#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

class FleetMetrics : public testing::Test {
 protected:
  FleetMetrics() {
    Await(store_.Open());
    for (const Tenant& tenant : tenants_) Await(store_.jobs.AddTenant(tenant));
  }

  void Queue(const std::string& tenant) { Await(store_.jobs.queue().Push(Tenant(tenant), {})); }

  static bool ComesToShow(const std::string& sample) {
    return Eventually([&] { return MetricsText().find('\n' + sample + '\n') != sample.npos; });
  }

  LocalServer nats_{LocalServer::kNats};
  LocalServer redis_{LocalServer::kRedis};
  TemporaryFolder data_;
  const Config config_ = ParseConfig("fleet.min_workers = 0", "",
                                     {{ConfigVariable("nats.url"), nats_.url()},
                                      {ConfigVariable("storage.data_dir"), data_.path()}});
  Store store_{config_};
  Registry registry_{RedisConfig(redis_)};
  const std::set<Tenant> tenants_ = {Tenant("broken"), Tenant("sound")};
  TaskSet tasks_;
};

TEST_F(FleetMetrics, AQueueThatCannotBeReadIsLoggedOnceAndCountsAsItLastDid) {
  Queue("broken");
  tasks_.Spawn(PublishFleetMetrics(store_, registry_, config_, tenants_));
  ASSERT_TRUE(ComesToShow("bulkhead_jobs_waiting 1"));

  testing::internal::CaptureStderr();
  Await(store_.nats.Request(
      {.subject = "$JS.API.STREAM.DELETE." + JobQueue::QueueStream(Tenant("broken"))}));
  for (const int waiting : {2, 3}) {
    Queue("sound");
    EXPECT_TRUE(ComesToShow(Format("bulkhead_jobs_waiting {}", waiting)));
  }
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, HasSubstr("tenant=broken"));
  EXPECT_EQ(log.find("tenant=broken"), log.rfind("tenant=broken"));
  EXPECT_TRUE(ComesToShow("bulkhead_workers_wanted 1"));
}

}  // namespace
}  // namespace bulkhead
