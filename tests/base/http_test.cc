#include "base/http/client.h"
#include "base/http/events.h"
#include "base/http/server.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

class Http : public testing::Test {
 protected:
  Http() {
    router_.Add("POST", "/echo/{name}", [](HttpRequest& request) -> Task<HttpResponse> {
      co_return HttpResponse::Text(
          200, request.captures["name"] + request.query["q"] + co_await request.ReadBody(10));
    });
    Fd listener = Listen("127.0.0.1:0");
    address_ = LocalEndpoint(listener);
    server_.Spawn(ServeHttp(std::move(listener), router_));
  }

  std::string Exchange(std::string_view wire) {
    FdStream connection(Await(Connect(address_)));
    Await(connection.Write(wire));
    connection.CloseWrite();
    return Await(ReadToEnd(connection, SIZE_MAX));
  }

  Router router_;
  Endpoint address_;
  TaskSet server_;
};

TEST_F(Http, DecodesPathAndQuery) {
  HttpClient client(address_);
  EXPECT_EQ(Await(client.Fetch({"POST", "/echo/a%2Fb?q=+%26"}, "!")).body, "a/b &!");
  EXPECT_EQ(Await(client.Fetch({"POST", "/echo/a%2"})).head.status, 400);
}

TEST_F(Http, AnswersPipelinedAndChunkedRequestsInOrder) {
  EXPECT_THAT(
      Exchange(
          "POST /echo/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n1\r\ny\r\n0\r\n\r\n"
          "POST /echo/b HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nz"),
      testing::ContainsRegex("axyHTTP/1.1 100 .*200 OK.*bz$"));
}

TEST_F(Http, RefusesAChunkedBodyOnceItIsTooLarge) {
  EXPECT_THAT(Exchange("POST /echo/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                       "6\r\n123456\r\n6\r\n123456\r\n"),
              StartsWith("HTTP/1.1 413"));
}

TEST_F(Http, RefusesALargeBodyBeforeItIsSent) {
  EXPECT_THAT(
      Exchange("POST /echo/a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 11\r\n\r\n"),
      AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("Connection: close")));
  EXPECT_THAT(
      Exchange("POST /echo/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nb\r\n01234567890\r\n"),
      StartsWith("HTTP/1.1 413"));
}

TEST_F(Http, AnswersGarbageAndEndlessHeadersWith400) {
  EXPECT_THAT(Exchange("\x16\x03\x01 nonsense\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(Exchange("GET / HTTP/1.1\r\nA: " + std::string(200'000, 'a')),
              StartsWith("HTTP/1.1 400"));
}

TEST(HttpMessage, RefusesALineBreakInAHeader) {
  RequestHead head{"GET", "/"};
  head.headers.Add("A", "b\r\nC: d");
  EXPECT_THAT(ErrorOf([&] { Serialize(head); }), HasSubstr("line break"));
}

TEST(HttpMessage, PercentEncodingRoundTrips) {
  CheckProperty([](const std::string& text) {
    RC_ASSERT(ParseQuery("k=" + PercentEncode(text)).at("k") == text);
  });
}

TEST(Url, TakesCredentialsAndIpv6) {
  const Url url = Url::Parse("redis://:p%40ss@[::1]/2/", "redis", 6379);
  EXPECT_EQ(url.password, "p@ss");
  EXPECT_EQ(url.endpoint.ToString(), "[::1]:6379");
  EXPECT_EQ(url.path, "/2");
}

TEST(ServerEvents, RoundTripAByteAtATime) {
  const ServerEvent event{"stdout", "two\n lines", "1-2-3"};
  ServerEventDecoder decoder;
  for (const char byte : std::string(kServerEventHeartbeat) + Serialize(event))
    decoder.Feed({&byte, 1});
  EXPECT_EQ(decoder.Next(), event);
  EXPECT_EQ(decoder.Next(), std::nullopt);
}

}  // namespace
}  // namespace bulkhead
