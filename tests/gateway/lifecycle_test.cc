// A sandbox at the gateway, from being attached to being detached.
#include <random>

#include "base/bytes.h"
#include "base/crypto.h"
#include "model/egress/dial.h"
#include "tests/gateway/fixture.h"
#include "tests/support/frames.h"

namespace bulkhead::gateway {
namespace {

class Lifecycle : public GatewayTest {
 protected:
  static constexpr std::string_view kBoth =
      R"({"allow": [{"host": "api.test"}, {"host": "other.test"}]})";

  // Has the origin begin each reply, and end it only once finish_ is set.
  void AnswerSlowly() {
    origin_.handler = [this](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
      co_await peer.stream.Write("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf");
      co_await Race(finish_.Wait(), peer.input.Read());
      co_await peer.stream.Write("done");
    };
  }
  static void Begin(Client& client, std::string_view host) {
    client.Send(Request("GET /", host));
    client.ReadUntil("half");
  }
  void Replace(std::string_view json) { Await(attachment_->ReplacePolicy(FromJson<Egress>(json))); }

  Event finish_;
};

TEST_F(Lifecycle, EmptyPolicyDeniesAndUnreadablePolicyIsNotAttached) {
  Attach("{}");
  EXPECT_EQ(Get("api.test").summary(), "403 NO_RULE");
  EXPECT_THAT(ErrorOf([&] { Attach(R"({"allow": [{}]})"); }),
              HasSubstr("give either host or cidr"));
  EXPECT_THAT(ErrorOf([&] { Attach(R"({"policy": "gone"})"); }),
              HasSubstr("unknown egress policy"));
  EXPECT_FALSE(link_->connected());
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Lifecycle, NewPolicyClosesWhatItForbidsBeforeItIsAcknowledged) {
  AnswerSlowly();
  Attach(
      R"({"allow": [{"host": "api.test"}, {"host": "other.test"}, {"host": "a.cdn.test", "protocol": "TCP"}]})");
  Client kept = Tls("api.test");
  Client revoked = Tls("other.test");
  Client idle = Tls("other.test");
  Client tunnel = Plain("a.cdn.test");
  Begin(kept, "api.test");
  Begin(revoked, "other.test");
  Begin(tunnel, "a.cdn.test");

  Replace(R"({"allow": [{"host": "api.test"}, {"host": "a.cdn.test"}]})");
  EXPECT_EQ(attachment_->report().denied(), 2) << "the acknowledgement counts both as closed";
  finish_.Set();
  EXPECT_EQ(kept.ReadUntil("done"), "done");
  EXPECT_EQ(revoked.ReadRest(), "(reset)");
  EXPECT_EQ(tunnel.ReadRest(), "(reset)");
  EXPECT_EQ(idle.Ask(Request("GET /", "other.test")).summary(), "403 NO_RULE");
}

TEST_F(Lifecycle, BadPolicyLeavesTheOldOneInForce) {
  Attach(kBoth);
  EXPECT_THAT(ErrorOf([&] { Replace(R"({"allow": [{"host": "a b"}]})"); }),
              StartsWith("INVALID_ARGUMENT"));
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  KillGateway();
  ASSERT_TRUE(Eventually([&] { return !link_->connected(); }));
  StartGateway();
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
}

TEST_F(Lifecycle, DownloadSurvivesItsChannelBeingReplaced) {
  const std::string body = RandomBytes(8_MiB);
  origin_.AnswerWith(MockOrigin::Response(body));
  Attach(kBoth);
  Client client = Tls("api.test");
  client.Send(Request("GET /", "api.test"));
  Await(client.reader().ReadResponse());
  std::string received;
  for (size_t next_cut = 0; !client.reader().done();
       received += Await(client.reader().ReadBody())) {
    if (received.size() < next_cut) continue;
    Await(attachment_->ReopenChannel());
    next_cut += 1_MiB;
  }
  EXPECT_TRUE(received == body);
}

TEST_F(Lifecycle, NextGatewayHasTheLatestPolicyAndForgivesNothing) {
  AnswerSlowly();
  Attach(kBoth);
  Client client = Tls("api.test");
  Begin(client, "api.test");
  EXPECT_EQ(Get("a.cdn.test").summary(), "403 NO_RULE");
  ASSERT_TRUE(Eventually([&] { return attachment_->report().denied() == 1; }));

  KillGateway();
  ASSERT_TRUE(Eventually([&] { return !link_->connected() && origin_.open_connections == 0; }));
  Replace(R"({"allow": [{"host": "api.test"}]})");
  StartGateway();
  EXPECT_EQ(client.ReadRest(), "(reset)");
  finish_.Set();
  EXPECT_EQ(Get("api.test").summary(), "200 halfdone");
  EXPECT_EQ(Get("other.test").summary(), "403 NO_RULE");
  EXPECT_EQ(Finish().denied(), 2);
}

TEST_F(Lifecycle, NetworkEndsWithTheWorkerOrItsLease) {
  Attach(kBoth);
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  lease_end_ = Now() + 100ms;
  EXPECT_TRUE(Eventually([&] { return !link_->connected(); }));
  lease_end_ = Now() + 1h;
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  attachment_.reset();
  EXPECT_TRUE(Eventually([&] { return !link_->connected(); }));
}

TEST_F(Lifecycle, SandboxThatReusesAnIdInheritsNothing) {
  SetSecret();
  Attach(R"({"allow": [{"host": "api.test", "secret": "token"}]})");
  Get("api.test");
  Finish();
  Attach(kBoth, "rival");
  Get("api.test", "/", "X-Tenant: acme\r\n");
  EXPECT_EQ(Finish().allowed(), 1);
  EXPECT_EQ(origin_.requests.at(1).header("Authorization"), "(none)");
  EXPECT_EQ(origin_.connections, 2);
  ASSERT_EQ(audit_.size(), 2);
  EXPECT_EQ(audit_[0].sandbox(), audit_[1].sandbox());
  EXPECT_NE(audit_[0].generation(), audit_[1].generation());
}

TEST_F(Lifecycle, GuestThatWritesArbitraryFramesReachesNothingAndHarmsNobody) {
  const auto honest = guest_;
  for (unsigned seed = 0; seed < 15; ++seed) {
    guest_ = [seed](Stream& channel) -> Task<> {
      FrameDecoder decoder;
      decoder.Feed(co_await channel.Read());
      std::string wire;
      AppendFrame(wire, CopyOf(decoder.Next().value()));  // Its own hello is a fine answer.
      std::mt19937 random(seed);
      const std::array<std::string, 5> payloads = {
          egress::DialPreamble("other.test", 80), Request("GET /", "other.test"),
          "\xff\xff\xff\xff", "\x16\3\1\xff\xff", std::string(kMaxFramePayload, 'x')};
      for (uint32_t stream = 2; stream < 1000; stream += 2) {
        AppendFrame(wire, {.type = FrameType::kOpen, .stream = stream});
        for (unsigned count = random() % 4; count > 0; --count) {
          const auto type =
              random() % 40 == 0 ? static_cast<FrameType>(random() % 9) : FrameType::kData;
          AppendFrame(wire,
                      {type, random() % 400 == 0 ? random() : 0, stream, payloads[random() % 5]});
        }
        if (stream % 8 != 0) continue;
        if (co_await Failure(channel.Write(std::exchange(wire, {})))) co_return;
      }
    };
    Attach(R"({"allow": [{"host": "api.test"}]})");
    ASSERT_TRUE(Eventually([&] { return attachment_->report().denied() > 0 || !audit_.empty(); }))
        << seed;
    EXPECT_EQ(Finish().bytes_sent(), 0);
    audit_.clear();
  }
  EXPECT_EQ(origin_.connections, 0);
  guest_ = honest;
  Attach(kBoth);
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
}

using Limits = Lifecycle;

TEST_F(Limits, ConnectionsAreCountedWhileTheyAreOpen) {
  Attach(R"({"allow": [{"host": "api.test"}], "limits": {"maxConnections": 2}})");
  const Client first = Tls("api.test");
  {
    const Client second = Tls("api.test");
    EXPECT_EQ(Get("api.test").summary(), "429 CONNECTION_LIMIT");
  }
  EXPECT_TRUE(Eventually([&] { return Get("api.test").head.status == 200; }));
}

TEST_F(Limits, RequestsOverTheRateAreToldToRetry) {
  config_.set_requests_per_second(5);
  Attach(R"({"allow": [{"host": "api.test"}], "limits": {"requestsPerSecond": 1000}})");
  Client client = Tls("api.test");
  Reply reply;
  for (int i = 0; i < 500 && reply.head.status == 200; ++i)
    reply = client.Ask(Request("GET /", "api.test"));
  EXPECT_EQ(reply.summary(), "429 RATE_LIMIT");
  EXPECT_EQ(reply.header("Retry-After"), "1");
  EXPECT_GE(origin_.requests.size(), 5);
}

TEST_F(Limits, BytesSentAreCappedOverAllRequestsAndTunnels) {
  Attach(R"({"allow": [{"host": "api.test"}, {"host": "other.test", "protocol": "TCP"}],
             "limits": {"maxBytesSent": 10000}})");
  const std::string upload = Request("PUT /", "api.test", "", std::string(6000, 'x'));
  EXPECT_EQ(Tls("api.test").Ask(upload).summary(), "200 hello");
  EXPECT_EQ(Tls("api.test").Ask(upload).summary(), "403 BYTE_LIMIT");
  Client tunnel = Plain("other.test");
  tunnel.Send(upload);
  EXPECT_EQ(tunnel.ReadRest(), "(reset)");
  EXPECT_EQ(origin_.requests.size(), 1);
  EXPECT_LE(Finish().bytes_sent(), 10000);
}

TEST_F(Limits, IdleConnectionIsClosed) {
  config_.set_idle_timeout_ms(50);
  Attach(kBoth);
  Client client = Plain("api.test");
  client.Send("GET / HT");
  EXPECT_EQ(client.ReadRest(), "(reset)");
}

TEST_F(Limits, GuestThatDoesNotReadHoldsTheOriginBack) {
  size_t written = 0;
  Time last_write = Now();
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write("HTTP/1.1 200 OK\r\n\r\n");
    for (const std::string block(64_KiB, 'x'); written < 256_MiB; written += block.size()) {
      co_await peer.stream.Write(block);
      last_write = Now();
    }
  };
  Attach(kBoth);
  Client client = Plain("api.test");
  client.Send(Request("GET /", "api.test"));
  ASSERT_TRUE(Eventually([&] { return written > 0 && Now() - last_write > 200ms; }));
  EXPECT_LT(Finish().bytes_received(), 1_MiB);
}

using Tripwires = Lifecycle;

TEST_F(Tripwires, AlertOnceAfterEnoughDistinctDenials) {
  Attach(R"({"allow": [{"host": "api.test"}], "tripwire": {"deniedDestinations": 3}})");
  for (const char* host : {"a.test", "a.test", "b.test", "a.test"}) Get(host);
  EXPECT_THAT(alerts_, IsEmpty());
  for (const char* host : {"c.test", "d.test"}) Get(host);
  EXPECT_EQ(Await(attachment_->Alerted()).cause(), "3 destinations were denied");
  EXPECT_EQ(alerts_.size(), 1);
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
}

TEST_F(Tripwires, OneFrontingAttemptCutsTheNetworkForGood) {
  AnswerSlowly();
  Attach(R"({"allow": [{"host": "api.test"}], "tripwire": {"action": "CUT_NETWORK"}})");
  Client download = Tls("api.test");
  Begin(download, "api.test");
  Tls("api.test").Ask(Request("GET /", "other.test"));
  EXPECT_THAT(Await(attachment_->Alerted()).cause(), StartsWith("domain fronting"));
  EXPECT_EQ(download.ReadRest(), "(reset)");
  Replace(kBoth);
  EXPECT_EQ(Get("api.test").summary(), "403 CUT_OFF");
  KillGateway();
  ASSERT_TRUE(Eventually([&] { return !link_->connected(); }));
  StartGateway();
  EXPECT_EQ(Get("api.test").summary(), "403 CUT_OFF");
}

using Audit = Lifecycle;

TEST_F(Audit, RecordsEachDecisionWithoutQueryOrSecret) {
  SetSecret();
  Attach(
      R"({"allow": [{"host": "api.test", "secret": "token"}], "deny": [{"host": "api.test", "methods": ["DELETE"]}]})");
  Tls("api.test").Ask(Request("POST /v1/x?q=private", "api.test", "", std::string(1000, 'x')));
  Tls("api.test").Ask(Request("DELETE /\xff?q=private", "api.test"));
  Dial("other.test", 443);  // And hangs up without a word.
  Get("a.cdn.test");
  Finish();
  ASSERT_EQ(audit_.size(), 4);
  EXPECT_THAT(
      ToJson(audit_[0]),
      HasSubstr(
          R"("sandbox":"box","generation":"1","allowed":true,"reason":"ALLOWED","rule":"allow[0]",)"
          R"("detail":"","host":"api.test","port":443,"address":"11.0.0.2","method":"POST",)"
          R"("path":"/v1/x","secret":"token","status":200,"bytesSent":"10)"));
  EXPECT_THAT(ToJson(audit_[1]), HasSubstr(R"("reason":"DENY_RULE","rule":"deny[0]")"));
  EXPECT_THAT((std::array{audit_[2].host(), audit_[3].host()}),
              testing::UnorderedElementsAre("other.test", "a.cdn.test"));
  for (const AuditEvent& event : audit_) {
    EXPECT_THAT(ToJson(event), AllOf(Not(HasSubstr("private")), Not(HasSubstr(kToken))));
  }
}

TEST_F(Audit, IsStoredBeforeAJobEndsThoughTheStoreStalls) {
  audit_store_stall_ = 2s;
  Attach("{}");
  Plain("api.test").Ask(Request("GET /", "api.test"));
  Finish();
  EXPECT_EQ(audit_.size(), 1);
}

TEST_F(Audit, WaitsForAStoreThatIsAwayAndFoldsRepeats) {
  audit_store_is_down_ = true;
  Attach("{}");
  for (int i = 0; i < 50; ++i) Plain("api.test").Ask(Request("GET /", "api.test"));
  EXPECT_EQ(Finish().denials(0).count(), 50);
  audit_store_is_down_ = false;
  EXPECT_TRUE(Eventually([&] {
    uint32_t total = 0;
    for (const AuditEvent& event : audit_) total += event.count();
    return total == 50;
  }));
  EXPECT_LE(audit_.size(), 2);
}

}  // namespace
}  // namespace bulkhead::gateway
