#include "worker/link_listener.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

std::string WayIn(const std::string& listen, const std::string& advertise = "",
                  std::optional<bool> tls = {}) {
  Config::Worker config;
  config.set_advertise(advertise);
  if (tls) config.set_tls(*tls);
  const WorkerLease lease = LinkListener(config, Endpoint::Parse(listen), "10.0.0.5").lease;
  return lease.address() + (lease.certificate().empty() ? "" : " by TLS");
}

TEST(LinkListener, AdvertisesAnAddressThatOthersCanReach) {
  EXPECT_EQ(WayIn("10.0.0.9:7"), "10.0.0.9:7 by TLS");
  EXPECT_EQ(WayIn("0.0.0.0:7"), "10.0.0.5:7 by TLS");
  EXPECT_EQ(WayIn("0.0.0.0:7", "w.example.com"), "w.example.com:7 by TLS");
  EXPECT_EQ(WayIn("0.0.0.0:7", "w.example.com:8"), "w.example.com:8 by TLS");
  EXPECT_EQ(WayIn("[::]:7", "fd00::1"), "[fd00::1]:7 by TLS");
  EXPECT_THAT(ErrorOf([] { AdvertisedEndpoint({}, {"0.0.0.0", 7}, "fd00::1"); }),
              HasSubstr("set worker.advertise"));
}

TEST(LinkListener, GoesWithoutTlsOnlyOnLoopbackOrWhenTold) {
  EXPECT_EQ(WayIn("127.0.0.1:7"), "127.0.0.1:7");
  EXPECT_EQ(WayIn("127.0.0.1:7", "w.example.com"), "w.example.com:7 by TLS");
  EXPECT_EQ(WayIn("127.0.0.1:7", "", true), "127.0.0.1:7 by TLS");
  EXPECT_EQ(WayIn("10.0.0.9:7", "", false), "10.0.0.9:7");
}

}  // namespace
}  // namespace bulkhead
