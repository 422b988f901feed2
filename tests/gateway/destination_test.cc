// Where connections go.
#include "base/text/text.h"
#include "gateway/net/control_plane.h"
#include "gateway/tls/client_hello.h"
#include "tests/gateway/fixture.h"

namespace bulkhead::gateway {
namespace {

using Destinations = GatewayTest;
using namespace std::string_literals;

constexpr std::string_view kAllowApi = R"({"allow": [{"host": "api.test"}]})";
constexpr std::string_view kPassApi = R"({"allow": [{"host": "api.test", "protocol": "TLS"}]})";

std::string WithSize(std::string_view bytes, int width) {
  std::string framed;
  while (width-- > 0) framed += static_cast<char>(bytes.size() >> (8 * width));
  return framed.append(bytes);
}

// In records that each hold at most `record_size` bytes.
std::string HelloFor(std::string_view name, std::string extensions = {},
                     size_t record_size = 16384) {
  if (!name.empty()) extensions += "\0\0"s + WithSize(WithSize('\0' + WithSize(name, 2), 2), 2);
  const std::string message =
      '\1' +
      WithSize("\3\3" + std::string(32, 'r') + "\0\0\2\xc0\x2b\1\0"s + WithSize(extensions, 2), 3);
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_size) {
    records += "\x16\3\1" + WithSize(message.substr(at, record_size), 2);
  }
  return records;
}

TEST_F(Destinations, AllowedHostIsReachedOverHttpAndHttps) {
  Attach(kAllowApi);
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  EXPECT_EQ(Plain("api.test").Ask(Request("GET /", "api.test")).summary(), "200 hello");
  ASSERT_EQ(origin_.requests.size(), 2);
  EXPECT_TRUE(origin_.requests[0].tls);
  EXPECT_FALSE(origin_.requests[1].tls);
}

TEST_F(Destinations, DenialSaysWhyAndWhatWouldAdmitIt) {
  Attach(kAllowApi);
  const Reply reply = Get("other.test");
  EXPECT_EQ(reply.summary(), "403 NO_RULE");
  EXPECT_THAT(reply.body,
              AllOf(HasSubstr("no rule allows other.test:443"), HasSubstr("--allow other.test\n")));
  EXPECT_THAT(Tls("api.test", "", 8443).Ask(Request("GET /", "api.test:8443")).body,
              HasSubstr("--allow api.test:8443\n"));
  Client ssh = Plain("other.test", 22);
  ssh.Send("SSH-2.0-OpenSSH\r\n");
  EXPECT_EQ(ssh.ReadRest(), "(reset)");
  EXPECT_EQ(Finish().denials(2).allow(), "tcp://other.test:22");
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Destinations, AllowedNameCannotBeSentToAnAddressOfTheGuestsChoice) {
  SetSecret();
  Attach(R"({"allow": [{"host": "api.test", "secret": "token"},
                       {"cidr": "11.0.0.0/24", "protocol": "HTTP"}]})");
  EXPECT_EQ(Plain("11.0.0.9").Ask(Request("GET /", "api.test")).summary(), "421 FRONTING");
  EXPECT_EQ(Tls("11.0.0.9", "api.test").Ask(Request("GET /", "api.test")).summary(),
            "421 FRONTING");
  EXPECT_THAT(origin_.requests, IsEmpty());

  EXPECT_EQ(Get("11.0.0.9").summary(), "200 hello");
  EXPECT_EQ(origin_.requests.at(0).header("Authorization"), "(none)");
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  EXPECT_EQ(origin_.requests.at(1).address, kMockPublicAddress);
}

TEST_F(Destinations, AllowingANameOpensNeitherItsAddressNorItsNeighbours) {
  Attach(R"({"allow": [{"host": "a.cdn.test"}]})");
  EXPECT_EQ(Get("a.cdn.test").summary(), "200 hello");
  EXPECT_EQ(Get("b.cdn.test").summary(), "403 NO_RULE");
  EXPECT_EQ(Get(std::string(kMockPublicAddress)).summary(), "403 NO_RULE");
  EXPECT_EQ(origin_.connections, 1);
}

TEST_F(Destinations, ServerNameHostAndTargetMustAllAgreeOnEveryRequest) {
  Attach(R"({"allow": [{"host": "*.cdn.test"}]})");
  EXPECT_EQ(Tls("a.cdn.test", "b.cdn.test").Ask(Request("GET /", "a.cdn.test")).summary(),
            "421 FRONTING");
  for (const std::string& request :
       {Request("GET /", "b.cdn.test"), Request("GET /", "a.cdn.test:8443"),
        Request("GET https://b.cdn.test/", "a.cdn.test")}) {
    Client client = Tls("a.cdn.test");
    EXPECT_EQ(client.Ask(Request("GET https://A.cdn.test:443?x", "a.CDN.test.")).summary(),
              "200 hello");
    EXPECT_EQ(client.Ask(request).summary(), "421 FRONTING") << request;
  }
  ASSERT_EQ(origin_.requests.size(), 3);
  EXPECT_EQ(origin_.requests[0].head.target, "/?x");
  EXPECT_EQ(origin_.requests[0].header("Host"), "a.cdn.test");
}

TEST_F(Destinations, OriginMustProveThatItIsTheHost) {
  origin_.certified_name = "other.test";
  Attach(kAllowApi);
  EXPECT_THAT(Get("api.test").body, HasSubstr("hostname mismatch"));
  KillGateway();
  origin_.certified_name.reset();
  config_.clear_upstream_ca();
  Attach(kAllowApi);
  EXPECT_THAT(Get("api.test").body, HasSubstr("certificate verify failed"));
  EXPECT_THAT(origin_.requests, IsEmpty());
}

TEST_F(Destinations, DeniedNameIsNeverLookedUp) {
  Attach(R"({"allow": [{"host": "api.test"}, {"host": "other.test", "methods": ["GET"]}]})");
  EXPECT_EQ(Get("marker.other.test").summary(), "403 NO_RULE");
  EXPECT_EQ(Tls("other.test").Ask(Request("POST /", "other.test")).summary(), "403 NO_RULE");
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  EXPECT_THAT(resolver_.asked, ElementsAre("api.test"));
}

TEST_F(Destinations, NameThatRebindsInwardIsRefused) {
  // Or the next request would get the same connection, and no name would be looked up.
  origin_.AnswerWith(MockOrigin::Response("hello", "Connection: close\r\n"));
  Attach(kAllowApi);
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  for (const std::string_view inward : {std::string_view("127.0.0.1"), kOwnPublicAddress}) {
    resolver_.records["api.test"] = {std::string(inward)};
    EXPECT_EQ(Get("api.test").summary(), "403 PRIVATE_ADDRESS") << inward;
  }
  resolver_.records["api.test"] = {"127.0.0.1", "11.0.0.7"};
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  EXPECT_EQ(origin_.connections, 2);
  EXPECT_EQ(origin_.requests.back().address, "11.0.0.7");
}

TEST_F(Destinations, OperatorCanGrantANameOrARange) {
  config_.add_resolve("pinned.test=127.0.0.1");
  config_.add_resolve("moved.test=127.0.0.1:8443");
  config_.add_private_ranges("127.0.5.0/24");
  resolver_.records["inner.test"] = {"127.0.5.5"};
  Attach(R"({"allow": [{"host": "*.test"}]})");
  for (const char* host : {"pinned.test", "moved.test", "inner.test"}) {
    EXPECT_EQ(Get(host).summary(), "200 hello") << host;
  }
  Attach(R"({"publicInternet": true})");
  EXPECT_EQ(Get("api.test").summary(), "200 hello");
  EXPECT_EQ(Get("inner.test").summary(), "403 PRIVATE_ADDRESS");
}

TEST_F(Destinations, NoGrantOpensTheControlPlane) {
  config_.add_resolve("pinned.test=127.0.0.1");
  config_.add_private_ranges("127.0.0.0/8");
  control_plane_.push_back({*Address::Parse("127.0.0.1"), 8443});
  Attach(R"({"allow": [{"host": "pinned.test", "ports": [8443], "protocol": "TCP"},
                       {"cidr": "127.0.0.0/8", "ports": [8443]}]})");
  for (const char* host : {"pinned.test", "127.0.0.1", "127.0.0.2", "::ffff:127.0.0.1"}) {
    EXPECT_EQ(Plain(host, 8443).Ask(Request("GET /", "x")).summary(), "403 PRIVATE_ADDRESS")
        << host;
  }
  EXPECT_EQ(origin_.connections, 0);
}

TEST(ControlPlane, HasEveryServerThatTheConfigNames) {
  Config config;
  config.mutable_nats()->set_url("tls://u:p@127.0.0.1:1, tls://127.0.0.2,");
  config.mutable_redis()->set_url("rediss://:a,b@127.0.0.3/2");
  config.mutable_s3()->set_endpoint("https://127.0.0.4/");
  std::vector<uint16_t> ports;
  for (const Route& route : Await(FindControlPlane(config))) ports.push_back(route.port);
  EXPECT_THAT(ports, testing::IsSupersetOf({1, 4222, 6379, 443}));
}

TEST_F(Destinations, DeniedRangeAppliesToResolvedNames) {
  Attach(R"({"publicInternet": true, "deny": [{"cidr": "11.0.0.0/24"}]})");
  EXPECT_EQ(Get("api.test").summary(), "403 DENY_RULE");
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Destinations, MalformedNameIsRefusedBeforeAnythingElse) {
  Attach(R"({"publicInternet": true})");
  for (const std::string& host : {"other.test\0.api.test"s, "[api.test]"s, "0x0b000002"s, ""s}) {
    EXPECT_EQ(Plain(host).ReadRest(), "(reset)");
  }
  EXPECT_EQ(Plain("api.test", 65536 + 80).ReadRest(), "(reset)");
  EXPECT_EQ(Finish().denied(), 5);
  EXPECT_THAT(resolver_.asked, IsEmpty());
}

TEST_F(Destinations, RedirectIsReturnedAndNotFollowed) {
  origin_.AnswerWith(MockOrigin::Response("", "Location: https://other.test/\r\n", 302));
  Attach(R"({"allow": [{"host": "*.test"}]})");
  EXPECT_EQ(Get("api.test").header("Location"), "https://other.test/");
  EXPECT_EQ(origin_.requests.size(), 1);
}

TEST_F(Destinations, PassThroughLeavesTlsToTheOrigin) {
  Attach(kPassApi);
  Client client(Dial("api.test", 443), TlsClient(origin_ca_).NewSession("api.test", Alpn::kHttp1));
  EXPECT_EQ(client.Ask(Request("GET /", "api.test")).summary(), "200 hello");
  EXPECT_EQ(Plain("api.test").Ask(Request("GET /", "api.test")).summary(), "403 WRONG_PROTOCOL");
  Finish();
  EXPECT_THAT(audit_, testing::Contains(
                          AllOf(testing::Property(&AuditEvent::allowed, true),
                                testing::Property(&AuditEvent::bytes_sent, testing::Gt(100)))));
}

TEST_F(Destinations, PassThroughRefusesAHiddenMissingOrDifferentName) {
  Attach(kPassApi);
  for (const std::string& hello :
       {HelloFor("api.test", "\xfe\x0d\0\1x"s), HelloFor(""), HelloFor("other.test")}) {
    Client client = Plain("api.test", 443);
    client.Send(hello);
    client.stream().CloseWrite();
    client.ReadRest();
  }
  const EgressReport report = Finish();
  ASSERT_EQ(report.denials_size(), 2);
  EXPECT_EQ(report.denials(0).reason(), AuditEvent::HIDDEN_NAME);
  EXPECT_EQ(report.denials(0).count(), 2);
  EXPECT_EQ(report.denials(1).reason(), AuditEvent::FRONTING);
  EXPECT_EQ(origin_.connections, 0);
}

TEST(ClientHelloReader, ReassemblesAcrossSegmentsAndRecords) {
  const std::string padding = "\0\x15"s + WithSize(std::string(3000, '\0'), 2);
  for (const size_t record_size : {11, 100, 16384}) {
    for (const size_t segment : {1, 7, 1400}) {
      const std::string wire = HelloFor("API.test", padding, record_size);
      ClientHelloReader reader;
      std::optional<ClientHello> hello;
      size_t at = 0;
      for (; !hello && at < wire.size(); at += segment)
        hello = reader.Feed(wire.substr(at, segment));
      ASSERT_TRUE(hello);
      EXPECT_GE(at, wire.size());
      EXPECT_EQ(hello->server_name->text(), "api.test");
    }
  }
}

TEST(ClientHelloReader, RefusesWhatItCannotRead) {
  const std::string name = "\0\0"s + WithSize(WithSize('\0' + WithSize("other.test", 2), 2), 2);
  const std::string huge = "\0\x15"s + WithSize(std::string(65400, '\0'), 2);
  for (const std::string& wire : {HelloFor("api.test", name), HelloFor("a\0.api.test"s),
                                  HelloFor("api.test", huge, 100), "\x16\3\1\0\6\2\0\0\2xx"s}) {
    EXPECT_THAT(ErrorOf([&] { ClientHelloReader().Feed(wire); }), HasSubstr("malformed"));
  }
}

TEST_F(Destinations, RawTcpIsCarriedBothWaysAndHalfCloses) {
  TaskSet server;
  server.Spawn(ServeConnections(Listen("0.0.0.0:5432"), 1, [](Fd socket) -> Task<> {
    FdStream stream(std::move(socket));
    co_await stream.Write("ready;");
    const std::string said = co_await ReadToEnd(stream, 100);
    co_await stream.Write(ToUpper(said));
  }));
  Attach(R"({"allow": [{"host": "api.test", "ports": [5432], "protocol": "TCP"}]})");
  Client client = Plain("api.test", 5432);
  EXPECT_EQ(client.ReadUntil(";"), "ready;");
  client.Send("select");
  client.stream().CloseWrite();
  EXPECT_EQ(client.ReadRest(), "SELECT(end)");
}

}  // namespace
}  // namespace bulkhead::gateway
