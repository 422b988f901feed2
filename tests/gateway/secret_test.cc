// Credentials: sealing, injection and masking.
#include "model/egress/secret.h"

#include <zlib.h>

#include "base/bytes.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "gateway/secrets/masker.h"
#include "tests/gateway/fixture.h"
#include "tests/support/property.h"

namespace bulkhead::gateway {
namespace {

const std::string kMask(kToken.size(), '*');
constexpr std::string_view kChunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

std::string Gzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

class Secrets : public GatewayTest {
 protected:
  Secrets() {
    SetSecret();
    Attach(R"({"allow": [{"host": "api.test", "pathPrefixes": ["/public"]},
                         {"host": "api.test", "pathPrefixes": ["/v1"], "secret": "token", "websocket": true},
                         {"host": "other.test", "secret": "token"}]})");
  }
};

TEST_F(Secrets, AreInjectedForAnyMethodWithinTheirRule) {
  Client client = Tls("api.test");
  for (const char* method : {"GET", "POST", "DELETE", "PROPFIND"}) {
    client.Ask(Request(Format("{} /v1/x", method), "api.test", "", "{} stays {}"));
    EXPECT_EQ(origin_.requests.back().header("Authorization"), Format("Bearer {}", kToken));
    EXPECT_EQ(origin_.requests.back().body, "{} stays {}");
  }
  client.Ask(Request("GET /public", "api.test"));
  EXPECT_EQ(origin_.requests.back().header("Authorization"), "(none)");
}

TEST_F(Secrets, MayBeABasicPasswordWhoseEncodingIsMaskedToo) {
  SecretInfo& info = SetSecret();
  info.clear_header();
  info.set_basic_user("git");
  origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(MockOrigin::Response(request.header("Authorization")));
  };
  EXPECT_THAT(Get("api.test", "/v1").body, testing::MatchesRegex("Basic \\*+=*"));
  EXPECT_EQ(origin_.requests.at(0).header("Authorization"),
            "Basic " + ToBase64(Format("git:{}", kToken)));
}

TEST_F(Secrets, ReplaceTheGuestsOwnCredentials) {
  for (const char* path : {"/v1", "/public"}) {
    Get("api.test", Format("{}?a=1&api_key=mine&%6bey=mine&b=2", path),
        "Authorization: Bearer mine\r\nauthorization: mine\r\nCookie: s=mine\r\nX_Api_Key: "
        "mine\r\n");
    EXPECT_THAT(Serialize(origin_.requests.back().head), Not(HasSubstr("mine")));
    EXPECT_EQ(origin_.requests.back().head.target, Format("{}?a=1&b=2", path));
  }
}

TEST_F(Secrets, GoOnlyOverVerifiedTlsToTheirOwnHostsAndTenant) {
  EXPECT_EQ(Plain("api.test").Ask(Request("GET /v1", "api.test")).summary(),
            "403 SECRET_NEEDS_TLS");
  EXPECT_EQ(Get("other.test").summary(), "403 SECRET_UNAVAILABLE");
  origin_.certified_name = "other.test";
  EXPECT_EQ(Get("api.test", "/v1").summary(), "502 FAILED");
  origin_.certified_name.reset();
  Attach(R"({"allow": [{"host": "api.test", "secret": "token"}]})", "rival");
  EXPECT_THAT(Get("api.test").body, HasSubstr("no secret named \"token\""));
  EXPECT_THAT(origin_.requests, IsEmpty());
}

TEST_F(Secrets, TraceIsRefused) {
  EXPECT_EQ(Tls("api.test").Ask(Request("TRACE /v1", "api.test")).summary(),
            "403 FORBIDDEN_METHOD");
  EXPECT_THAT(origin_.requests, IsEmpty());
}

TEST_F(Secrets, EchoIsMaskedInHeadersAndAcrossChunks) {
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(
        Format("HTTP/1.1 200 {0}\r\nX-Seen: <{0}>\r\nSet-Cookie: s=1\r\n"
               "Transfer-Encoding: chunked\r\n\r\n",
               kToken));
    for (const char c : Format("[{}] sk-", kToken)) co_await peer.stream.Write(HttpChunk({&c, 1}));
    co_await peer.stream.Write(HttpChunk(""));
  };
  // Also where nothing was injected, since the origin may have kept an earlier request.
  for (const char* path : {"/v1", "/public"}) {
    const Reply reply = Get("api.test", path, "Range: bytes=0-9\r\nAccept-Encoding: br\r\n");
    EXPECT_EQ(reply.body, Format("[{}] sk-", kMask));
    EXPECT_EQ(reply.header("X-Seen"), Format("<{}>", kMask));
    EXPECT_EQ(reply.header("Set-Cookie"), "(none)");
    EXPECT_EQ(origin_.requests.back().header("Accept-Encoding"), "identity");
    EXPECT_EQ(origin_.requests.back().header("Range"), "(none)");
  }
}

TEST_F(Secrets, EchoIsMaskedWhenEscapedForJsonOrAUrl) {
  origin_.AnswerWith(
      MockOrigin::Response(ReplaceAll(kToken, "/", "\\/") + ' ' + PercentEncode(kToken)));
  EXPECT_THAT(Get("api.test", "/v1").body, testing::MatchesRegex("\\*+ \\*+"));
}

TEST_F(Secrets, ReplyThatIsCompressedAnywayIsDecodedOrRefused) {
  const std::string filler(3_MiB, ' ');
  const std::string packed =
      Gzip(Format("{}{}", filler, kToken.substr(0, 9))) + Gzip(std::string(kToken.substr(9)));
  origin_.AnswerWith(MockOrigin::Response(packed, "Content-Encoding: gzip\r\n"));
  const Reply reply = Get("api.test", "/v1");
  EXPECT_TRUE(reply.body == filler + kMask);
  EXPECT_EQ(reply.header("Content-Encoding"), "(none)");
  for (const char* headers :
       {"Content-Encoding: br\r\n", "Content-Encoding: gzip, gzip\r\n",
        "Content-Encoding: identity\r\nContent-Encoding: zstd\r\n", "grpc-encoding: gzip\r\n"}) {
    origin_.AnswerWith(MockOrigin::Response(packed, headers));
    EXPECT_EQ(Get("api.test", "/v1").summary(), "502 UNSAFE_REPLY") << headers;
  }
  origin_.AnswerWith(MockOrigin::Response(packed.substr(0, 100), "Content-Encoding: gzip\r\n"));
  EXPECT_THAT(ErrorOf([&] { Get("api.test", "/v1"); }), StartsWith("UNAVAILABLE"));
}

TEST_F(Secrets, ServerSentEventsAreNotHeldBack) {
  Event first_arrived;
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(Format("{}{}", kChunkedHead, HttpChunk("data: sk\n\n")));
    co_await first_arrived.Wait();
    co_await peer.stream.Write(HttpChunk("data: last\n\n") + HttpChunk(""));
  };
  Client client = Tls("api.test");
  client.Send(Request("GET /v1", "api.test"));
  Await(client.reader().ReadResponse());
  EXPECT_EQ(Await(client.reader().ReadBody()), "data: sk\n\n");
  first_arrived.Set();
  EXPECT_EQ(Await(client.reader().ReadWholeBody(100)), "data: last\n\n");
}

TEST_F(Secrets, WebSocketMessagesAreMaskedAndNotHeldBack) {
  origin_.handler = [](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(
        Format("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: "
               "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n{} asks",
               kToken));
    co_await peer.input.Read();
  };
  Client client = Tls("api.test");
  client.Send(Request("GET /v1", "api.test",
                      "Upgrade: websocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
                      "Sec-WebSocket-Extensions: permessage-deflate\r\n"));
  EXPECT_THAT(client.ReadUntil("asks"), testing::EndsWith(kMask + " asks"));
  EXPECT_EQ(origin_.requests.at(0).header("Sec-WebSocket-Extensions"), "(none)");
}

TEST_F(Secrets, RotationAndRemovalReachARunningSandbox) {
  Client client = Tls("api.test");
  const auto ask = [&] { return client.Ask(Request("GET /v1", "api.test")).head.status; };
  ask();
  SetSecret("the-second-value");
  EXPECT_TRUE(Eventually([&] {
    return ask() == 200 &&
           origin_.requests.back().header("Authorization") == "Bearer the-second-value";
  }));
  secrets_.clear();
  EXPECT_TRUE(Eventually([&] { return ask() == 403; }));
}

TEST(Masker, MasksTheSameHoweverTheStreamIsCut) {
  CheckProperty([] {
    const auto letters = rc::gen::element('a', 'b', 'c');
    const auto secret = *rc::gen::container<std::string>(*rc::gen::inRange<size_t>(1, 6), letters);
    const auto other = *rc::gen::container<std::string>(*rc::gen::inRange<size_t>(3, 9), letters);
    const auto text = *rc::gen::container<std::string>(letters);
    std::string expected = text;
    for (const std::string& each : {secret, other}) {
      for (size_t at = 0; (at = text.find(each, at)) != text.npos; ++at) {
        expected.replace(at, each.size(), each.size(), '*');
      }
    }
    Masker masker({secret, other});
    std::string masked;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      masked += masker.Feed(text.substr(at, size = *rc::gen::inRange(1, 8)));
    }
    RC_ASSERT(masked + masker.Finish() == expected);
  });
}

TEST(Masker, CopesWithASecretThatMatchesEverywhere) {
  Masker masker({std::string(16_KiB, 'a')});
  EXPECT_TRUE(masker.MaskWhole(std::string(1_MiB, 'a') + 'b') == std::string(1_MiB, '*') + 'b');
}

TEST(Masker, MasksTheRestOfASecretWhoseStartWasReleased) {
  Masker masker({std::string(kToken)});
  EXPECT_EQ(masker.Feed("=sk"), "=");
  ASSERT_TRUE(masker.holds_short_prefix());
  EXPECT_EQ(masker.Release(), "sk");
  EXPECT_EQ(masker.Feed(kToken.substr(2, 2)), "");
  EXPECT_FALSE(masker.holds_short_prefix());
  EXPECT_EQ(masker.Feed(kToken.substr(4)), kMask.substr(2));
}

TEST(Sealing, OnlyTheGatewaysKeyOpensASecretAndOnlyForItsOwner) {
  const auto keys = egress::SealingKeys::Generate();
  const auto spec =
      FromJson<SecretSpec>(R"({"value": "canary", "hosts": ["api.test"], "header": "X: {}"})");
  SecretRecord record = egress::Seal("acme", "token", spec, keys.public_key);
  EXPECT_THAT(record.SerializeAsString(), Not(HasSubstr("canary")));

  record.mutable_info()->set_hosts(0, "other.test");
  const SecretContents opened = egress::Unseal("acme", "token", record, keys.private_key);
  EXPECT_EQ(opened.value(), "canary");
  EXPECT_THAT(opened.info().hosts(), ElementsAre("api.test"));

  const auto denied = StartsWith("PERMISSION_DENIED");
  EXPECT_THAT(ErrorOf([&] { egress::Unseal("rival", "token", record, keys.private_key); }), denied);
  EXPECT_THAT(ErrorOf([&] { egress::Unseal("acme", "other", record, keys.private_key); }), denied);
  EXPECT_THAT(ErrorOf([&] { egress::Unseal("acme", "token", record, keys.public_key); }), denied);
  EXPECT_THAT(ErrorOf([&] { egress::Unseal("acme", "token", {}, keys.private_key); }), denied);
}

TEST(Sealing, RefusesWhatCouldNotBeInjectedSafely) {
  const auto keys = egress::SealingKeys::Generate();
  for (const char* json :
       {R"({"value": "canary\r\nX: y", "hosts": ["api.test"], "header": "X: {}"})",
        R"({"value": "", "hosts": ["api.test"], "header": "X: {}"})",
        R"({"value": "canary", "hosts": ["*.test"], "header": "X: {}"})",
        R"({"value": "canary", "hosts": ["11.0.0.2"], "header": "X: {}"})",
        R"({"value": "canary", "header": "X: {}"})",
        R"({"value": "canary", "hosts": ["api.test"]})",
        R"({"value": "canary", "hosts": ["api.test"], "header": "X: canary"})",
        R"({"value": "canary", "hosts": ["api.test"], "header": "Host: {}"})",
        R"({"value": "canary", "hosts": ["api.test"], "basicUser": "a:b"})",
        R"({"value": "canary", "hosts": ["api.test"], "signsWebhooks": true})"}) {
    EXPECT_THAT(ErrorOf([&] {
                  egress::Seal("acme", "token", FromJson<SecretSpec>(json), keys.public_key);
                }),
                AllOf(StartsWith("INVALID_ARGUMENT"), Not(HasSubstr("canary"))))
        << json;
  }
}

TEST(Credential, SignsAsTheStandardWebhooksExampleDoes) {
  auto contents = FromJson<SecretContents>(
      R"({"info": {"name": "hook", "hosts": ["api.test"], "signsWebhooks": true}})");
  contents.set_value("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
  EXPECT_EQ(
      Credential(contents).Sign(R"(msg_p5jXN8AQM9LWM0D4loKWxJek.1614265330.{"test": 2432232314})"),
      "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

}  // namespace
}  // namespace bulkhead::gateway
