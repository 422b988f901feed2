// What requests say, and how they and their replies are carried.
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "tests/gateway/fixture.h"

namespace bulkhead::gateway {
namespace {

class Requests : public GatewayTest {
 protected:
  static constexpr std::string_view kUpgrade =
      "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: "
      "dGhlIHNhbXBsZSBub25jZQ==\r\n";
  static constexpr std::string_view kSwitched =
      "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n";

  Requests() {
    Attach(R"({"allow": [{"host": "api.test"}, {"host": "other.test", "websocket": true}]})");
  }
};

TEST_F(Requests, ShareOneConnectionAndMayBePipelined) {
  Client client = Tls("api.test");
  client.Send(Request("GET /1", "api.test") + Request("POST /2", "api.test", "", "body") +
              Request("GET /3", "api.test"));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(client.Receive().summary(), "200 hello");
  EXPECT_EQ(origin_.connections, 1);
  EXPECT_EQ(origin_.requests.at(1).body, "body");
}

TEST_F(Requests, OfOneSandboxShareAConnectionThatIsSoonClosed) {
  const char* const policy = R"({"allow": [{"host": "api.test"}]})";
  origin_.AnswerWith(MockOrigin::Response("ok"));
  Attach(policy);
  int requests = 0;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(Get("api.test").summary(), "200 ok");
    return ++requests > origin_.connections;
  }));
  const int before = origin_.connections;
  Attach(policy);
  EXPECT_EQ(Get("api.test").summary(), "200 ok");
  EXPECT_EQ(origin_.connections, before + 1);
  EXPECT_TRUE(Eventually([&] { return origin_.open_connections == 0; }));
}

TEST_F(Requests, SurviveAnOriginThatClosesIdleConnections) {
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    if (origin_.requests.size() == 2) Fail(Code::kUnavailable, "hanging up unasked");
    co_await peer.stream.Write(MockOrigin::Response("hello"));
    if (origin_.requests.size() == 3) Fail(Code::kUnavailable, "hanging up when idle");
  };
  Client client = Tls("api.test");
  EXPECT_EQ(client.Ask(Request("GET /", "api.test")).summary(), "200 hello");
  EXPECT_EQ(client.Ask(Request("GET /", "api.test")).summary(), "200 hello");
  ASSERT_TRUE(Eventually([&] { return origin_.open_connections == 0; }));
  EXPECT_EQ(client.Ask(Request("POST /", "api.test", "", "once")).summary(), "200 hello");
  EXPECT_EQ(origin_.requests.size(), 4);
}

TEST_F(Requests, CarryLargeBodiesBothWays) {
  const std::string body = RandomBytes(5_MiB);
  origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" +
                               HttpChunk(request.body) + HttpChunk(""));
  };
  Client client = Tls("api.test");
  EXPECT_TRUE(client.Ask(Request("PUT /", "api.test", "", body)).body == body);
  EXPECT_TRUE(client
                  .Ask(Request("PUT /", "api.test", "Transfer-Encoding: chunked\r\n") +
                       HttpChunk(body) + HttpChunk(""))
                  .body == body);
}

TEST_F(Requests, MayExpectContinue) {
  Client client = Tls("api.test");
  client.Send(Request("PUT /", "api.test", "Expect: 100-continue\r\nContent-Length: 4\r\n"));
  EXPECT_EQ(client.Receive().head.status, 100);
  EXPECT_EQ(client.Ask("body").summary(), "200 hello");
}

TEST_F(Requests, HeadAndOldClientsAndUnframedRepliesWork) {
  Client client = Tls("api.test");
  origin_.AnswerWith("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n");
  client.Send(Request("HEAD /", "api.test"));
  EXPECT_EQ(Await(client.reader().ReadResponse(true)).headers.Get("Content-Length"), "99");
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write("HTTP/1.0 200 OK\r\n\r\nuntil the end");
    Fail(Code::kUnavailable, "hanging up");
  };
  EXPECT_EQ(client.Ask(Request("GET /", "api.test")).summary(), "200 until the end");
  client.Send("GET / HTTP/1.0\r\n\r\n");
  EXPECT_THAT(client.ReadRest(), testing::EndsWith("\r\n\r\nuntil the end(end)"));
}

TEST_F(Requests, ReplyThatIsCutShortIsNotPassedOffAsWhole) {
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" +
                               HttpChunk("half"));
    Fail(Code::kUnavailable, "hanging up");
  };
  Client client = Tls("api.test");
  client.Send(Request("GET /", "api.test"));
  EXPECT_THAT(client.ReadRest(), testing::EndsWith("half\r\n(reset)"));
}

TEST_F(Requests, GuestThatGivesUpFreesTheOriginsConnection) {
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) {
    return Discard(peer.input.Read());
  };
  {
    Client client = Tls("api.test");
    client.Send(Request("GET /", "api.test"));
    ASSERT_TRUE(Eventually([&] { return origin_.requests.size() == 1; }));
  }
  EXPECT_TRUE(Eventually([&] { return origin_.open_connections == 0; }, 10s));
}

TEST_F(Requests, WebSocketFrameThatComesWithThe101Arrives) {
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(Format("{}\x81\x05{}", kSwitched, "first"));
    const std::string frame = co_await peer.input.Read();
    co_await peer.stream.Write("echo:" + frame);
  };
  Client client = Tls("other.test");
  client.Send(Request("GET /", "other.test", kUpgrade));
  EXPECT_THAT(client.ReadUntil("first"),
              AllOf(StartsWith("HTTP/1.1 101"), HasSubstr("\r\n\r\n\x81\x05")));
  client.Send("frame");
  EXPECT_EQ(client.ReadUntil("frame"), "echo:frame");
}

TEST_F(Requests, WebSocketNeedsARuleThatOptsIn) {
  const Reply reply = Get("api.test", "/", kUpgrade);
  EXPECT_EQ(reply.summary(), "403 NO_RULE");
  EXPECT_THAT(reply.body, HasSubstr("--allow wss://api.test"));
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Requests, OnlyARequestedAndValid101OpensATunnel) {
  origin_.AnswerWith(std::string(kSwitched));
  EXPECT_EQ(Get("other.test").summary(), "502 UNSAFE_REPLY");
  origin_.AnswerWith(
      "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: x\r\n\r\n");
  EXPECT_EQ(Get("other.test", "/", kUpgrade).summary(), "502 UNSAFE_REPLY");

  origin_.AnswerWith(MockOrigin::Response("no"));
  Client client = Tls("other.test");
  EXPECT_EQ(client.Ask(Request("GET /", "other.test", kUpgrade)).summary(), "200 no");
  EXPECT_EQ(client.Ask(Request("GET /", "b.cdn.test")).summary(), "421 FRONTING");
}

TEST_F(Requests, InspectedHostNeverFallsBackToARelay) {
  EXPECT_EQ(Plain("api.test").Ask(Request("CONNECT b.cdn.test:443", "api.test")).summary(),
            "403 FORBIDDEN_METHOD");
  EXPECT_EQ(Plain("api.test").Ask("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").summary(), "400 MALFORMED");
  EXPECT_EQ(Plain("api.test").Ask(Request("delete /", "api.test")).summary(), "400 MALFORMED");
  Client binary = Plain("api.test");
  binary.Send("\1\2\3");
  EXPECT_EQ(binary.ReadRest(), "(reset)");
  EXPECT_EQ(origin_.connections, 0);

  Plain("api.test")
      .Ask(
          Request("GET /", "api.test",
                  "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"));
  EXPECT_EQ(origin_.requests.at(0).head.headers.fields.size(), 1) << "only Host is left";
}

TEST_F(Requests, AmbiguousFramingIsRefused) {
  for (const std::string_view headers :
       {"Content-Length: 4\r\nContent-Length: 5\r\n", "Content-Length: 4\r\nContent-Length: 4\r\n",
        "Content-Length: 4, 4\r\n", "Content-Length: +4\r\n", "Content_Length: 4\r\n",
        "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n",
        "Transfer-Encoding: chunked\r\nContent-Length: 4\r\n",
        "Transfer-Encoding: gzip, chunked\r\n", "Transfer-Encoding: xchunked\r\n",
        "Transfer-Encoding : chunked\r\n", "Content-Length: 99999999999999999999\r\n",
        "Host: api.test\r\n", "X: a\r\n b\r\n", "X: a\nContent-Length: 4\r\n",
        "X: a\rContent-Length: 4\r\n"}) {
    Client client = Plain("api.test");
    EXPECT_EQ(client.Ask(Request("POST /", "api.test", headers) + "0\r\n\r\n").summary(),
              "400 MALFORMED")
        << headers;
    EXPECT_EQ(client.ReadRest(), "(end)");
  }
  EXPECT_EQ(Plain("api.test").Ask("GET / HTTP/1.1\nHost: api.test\n\n").summary(), "400 MALFORMED");
  EXPECT_EQ(Plain("api.test").Ask("GET / HTTP/1.1\r\n\r\n").summary(), "400 MALFORMED");
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Requests, ConnectionHeaderCannotRemoveTheLengthOfABody) {
  const std::string hidden = Request("GET /hidden", "b.cdn.test");
  Tls("api.test")
      .Ask(Request("POST /", "api.test", "Connection: Content-Length, Host\r\n", hidden));
  ASSERT_EQ(origin_.requests.size(), 1);
  EXPECT_EQ(origin_.requests[0].body, hidden);
  EXPECT_EQ(origin_.requests[0].header("Host"), "api.test");
}

TEST_F(Requests, EscapedSlashIsForwardedUnchangedWhereNoPathRuleApplies) {
  EXPECT_EQ(Get("api.test", "/@plum%2fcore").summary(), "200 hello");
  EXPECT_EQ(origin_.requests.at(0).head.target, "/@plum%2fcore");
}

TEST_F(Requests, PathRuleCannotBeEscaped) {
  Attach(R"({"allow": [{"host": "api.test", "methods": ["GET"], "pathPrefixes": ["/v1/"]}]})");
  for (const char* path :
       {"/v1/../admin", "/v1/%2e%2E/admin", "/v1/..;/admin", "/v1/..%2fadmin",
        "/v1/%252e%252e/admin", "/v1/..\\admin", "/v1//admin", "/v1/%c0%ae%c0%ae/"}) {
    EXPECT_EQ(Get("api.test", path).summary(), "403 AMBIGUOUS_PATH") << path;
  }
  EXPECT_EQ(Get("api.test", "/admin?/v1/").summary(), "403 NO_RULE");
  EXPECT_EQ(origin_.connections, 0);

  Get("api.test", "/v1/a%20b?next=../x",
      "X-HTTP-Method-Override: DELETE\r\nX_Original_URL: /admin\r\n");
  EXPECT_EQ(origin_.requests.at(0).head.target, "/v1/a%20b?next=../x");
  EXPECT_EQ(origin_.requests.at(0).head.headers.fields.size(), 1) << "only Host is left";
}

TEST_F(Requests, EndlessHeadsAndChunkLinesAreCutOff) {
  EXPECT_EQ(Get("api.test", "/", Join(std::vector<std::string>(300, "X: y\r\n"), "")).summary(),
            "400 MALFORMED");
  EXPECT_EQ(Get("api.test", "/", "X: " + std::string(100_KiB, 'x') + "\r\n").summary(),
            "400 MALFORMED");
  for (const std::string& chunk :
       {"1;" + std::string(200_KiB, 'x'), std::string("fffffffffffffffff\r\n")}) {
    EXPECT_EQ(Tls("api.test")
                  .Ask(Request("PUT /", "api.test", "Transfer-Encoding: chunked\r\n") + chunk)
                  .summary(),
              "400 MALFORMED");
  }
  EXPECT_THAT(origin_.requests, IsEmpty());
}

}  // namespace
}  // namespace bulkhead::gateway
