// HTTP/2, against curl and gRPC, and frame by frame where those would not misbehave.
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/process.h"
#include "gateway/http/http2_session.h"
#include "tests/gateway/fixture.h"

namespace bulkhead::gateway {
namespace {

class Http2 : public GatewayTest {
 protected:
  void Connect() {
    client_ = std::make_unique<Client>(
        Dial("api.test", 443), TlsClient(guest_ca_).NewSession("api.test", Alpn::kHttp2OrHttp1));
    running_.Spawn(session_.emplace(Http2Session::Side::kClient, client_->stream()).Run());
  }

  std::unique_ptr<Http2Stream> Ask(const char* authority, const char* path, Headers more = {},
                                   bool with_body = false) {
    Headers head{
        {{":method", "GET"}, {":scheme", "https"}, {":authority", authority}, {":path", path}}};
    head.fields.insert(head.fields.end(), more.fields.begin(), more.fields.end());
    return session_->Open(head, with_body);
  }

  static std::string Status(Http2Stream& stream) {
    return std::string(Await(stream.ReadHead()).Get(":status").value());
  }

  std::unique_ptr<Client> client_;
  std::optional<Http2Session> session_;
  TaskSet running_;
};

TEST_F(Http2, CurlReachesAnHttp1OriginWithLargeBodies) {
  origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(MockOrigin::Response(request.body, "Connection: keep-alive\r\n"));
  };
  Attach(R"({"allow": [{"host": "api.test"}]})");
  const std::string body = RandomBytes(3_MiB);
  const ProcessOutput output =
      Await(Capture({.argv = {"/usr/bin/curl", "-sS", "--cacert", guest_ca_, "--connect-to",
                              Format("::127.0.0.1:{}", Forward("api.test", 443)), "-T-",
                              "-w%{stderr}HTTP/%{http_version}", "https://api.test/x"}},
                    body));
  EXPECT_EQ(output.err, "HTTP/2");
  EXPECT_TRUE(output.out == body);
}

TEST_F(Http2, GrpcWorksWithStreamsTrailersAndASecret) {
  const OpenSsl<SSL> model = Authority(origin_.identity).Impersonate(*Host::Parse("api.test"));
  WriteFile(folder_ / "cert", ToPem(*SSL_get_certificate(model.get())));
  WriteFile(folder_ / "key", ToPem(*SSL_get_privatekey(model.get())));
  const std::string script = BULKHEAD_SOURCE_DIR "/tests/gateway/grpc_peer.py";
  Pipe ready;
  const Process server(
      {.argv = {"/usr/bin/python3", script, "serve", folder_ / "cert", folder_ / "key"},
       .fds = {{1, ready.writer.get()}, {2, 2}}});
  ready.writer = Fd();
  FdStream announcement(std::move(ready.reader));
  ASSERT_THAT(Await(announcement.Read()), StartsWith("ready"));

  SetSecret();
  Attach(
      R"({"allow": [{"host": "api.test", "ports": [50051], "pathPrefixes": ["/T/"], "secret": "token"}]})");
  const ProcessOutput output =
      Await(Capture({.argv = {"/usr/bin/python3", script, "call",
                              std::to_string(Forward("api.test", 50051)), guest_ca_}}));
  EXPECT_EQ(
      output.out,
      Format(
          "{0} Bearer {1}|Bearer {1}\nNOT_FOUND\nPERMISSION_DENIED\nTrue\nTrue\nTrue\n[] OK\n150\n",
          kToken.size() + 7, std::string(kToken.size(), '*')))
      << output.err;
}

TEST_F(Http2, EveryStreamIsCheckedSoAConnectionCannotBeCoalesced) {
  Attach(R"({"allow": [{"host": "api.test"}, {"host": "other.test"}]})");
  Connect();
  EXPECT_EQ(Status(*Ask("api.test", "/")), "200");
  EXPECT_EQ(Status(*Ask("other.test", "/")), "421");
  EXPECT_EQ(Status(*Ask("api.test", "/", {{{"host", "other.test"}}})), "400");
  EXPECT_EQ(Status(*Ask("api.test", "/")), "200");
  EXPECT_EQ(origin_.requests.size(), 2);
}

TEST(Authority, CertifiesOneNameOnly) {
  const OpenSsl<SSL> session =
      Authority(Authority::Generate()).Impersonate(*Host::Parse("a.cdn.test"));
  X509* const certificate = SSL_get_certificate(session.get());
  EXPECT_EQ(X509_check_host(certificate, "a.cdn.test", 0, 0, nullptr), 1);
  EXPECT_EQ(X509_check_host(certificate, "b.cdn.test", 0, 0, nullptr), 0);
  EXPECT_EQ(X509_check_ca(certificate), 0);
}

TEST_F(Http2, BodyLongerThanItsLengthSmugglesNothing) {
  Attach(R"({"allow": [{"host": "api.test"}]})");
  Connect();
  const auto stream = Ask("api.test", "/", {{{"content-length", "1"}}}, true);
  Await(stream->Write("x" + Request("GET /hidden", "other.test")));
  EXPECT_THAT(ErrorOf(stream->ReadHead()), StartsWith("UNAVAILABLE"));
  EXPECT_THAT(ErrorOf(Ask("api.test", "/", {{{"x", "a\r\nhost: other.test"}}})->ReadHead()),
              StartsWith("UNAVAILABLE"));
  EXPECT_EQ(Status(*Ask("api.test", "/")), "200");
  EXPECT_EQ(origin_.requests.size(), 1);
}

TEST_F(Http2, NewPolicyResetsOnlyTheStreamsThatItForbids) {
  Event finish;
  origin_.handler = [&](const SeenRequest&, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n");
    co_await finish.Wait();
    co_await peer.stream.Write("done");
  };
  Attach(R"({"allow": [{"host": "api.test"}]})");
  Connect();
  const auto kept = Ask("api.test", "/kept");
  const auto revoked = Ask("api.test", "/revoked");
  EXPECT_EQ(Status(*kept) + Status(*revoked), "200200");
  Await(attachment_->ReplacePolicy(
      FromJson<Egress>(R"({"allow": [{"host": "api.test", "pathPrefixes": ["/kept"]}]})")));
  finish.Set();
  EXPECT_EQ(Await(kept->Read()), "done");
  EXPECT_THAT(ErrorOf(revoked->Read()), StartsWith("UNAVAILABLE"));
}

}  // namespace
}  // namespace bulkhead::gateway
