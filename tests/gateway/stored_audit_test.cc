#include "gateway/stored_audit.h"

#include "tests/support/async.h"
#include "tests/support/local_servers.h"

namespace bulkhead::gateway {
namespace {

TEST(StoredAudit, EventsThatOneGatewayCouldNotStoreAreStoredByTheNext) {
  const LocalServer server(LocalServer::kNats);
  Nats nats(server.url());
  Await(nats.WaitUntilConnected());
  JetStream jetstream(nats);
  AuditLogs logs(jetstream, 1h);
  const TemporaryFolder journal;
  const auto event_for = [](const std::string& host) {
    AuditEvent event;
    event.set_sandbox("job");
    event.set_host(host);
    return event;
  };
  {
    StoredAudit killed(logs, journal.path());
    AuditTrail trail(killed, "t");
    trail.Record(event_for("stored.test"));
    Await(trail.Flush());
    trail.Record(event_for("first.test"));
    trail.Record(event_for("second.test"));
  }
  Await(StoredAudit(logs, journal.path()).StoreLeftovers());

  const AuditLog log = Await(logs.Read(Tenant("t"), {}));
  std::vector<std::string> hosts;
  for (const AuditEvent& event : log.events()) hosts.push_back(event.host());
  EXPECT_THAT(hosts, ElementsAre("stored.test", "first.test", "second.test"));
  EXPECT_TRUE(std::filesystem::is_empty(journal.path()));
}

}  // namespace
}  // namespace bulkhead::gateway
