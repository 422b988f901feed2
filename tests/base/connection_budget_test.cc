// Slow and stalled clients of the HTTP server.
#include "base/http/client.h"
#include "base/http/server.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

class SlowClients : public testing::Test {
 protected:
  SlowClients() {
    router_.Add("POST", "/size", [](HttpRequest& request) -> Task<HttpResponse> {
      co_return HttpResponse::Text(200, std::to_string((co_await request.ReadBody(8_MiB)).size()));
    });
    router_.Add("GET", "/stream/{tenant}", [this](HttpRequest& request) -> Task<HttpResponse> {
      request.ChargeTo(request.captures["tenant"]);
      co_return HttpResponse{
          .stream = [presence = streams_, endless = request.query.contains("endless")](
                        const HttpResponse::Emit& emit) -> Task<> {
            if (!endless) co_await Forever();
            for (;;) co_await emit(std::string(1_MiB, 'x'));
          }};
    });
  }

  void Serve(ConnectionBudget::Limits limits) {
    Fd listener = Listen("127.0.0.1:0");
    address_ = LocalEndpoint(listener);
    server_.Spawn(ServeHttp(std::move(listener), router_, limits));
  }

  FdStream& Begin(std::string_view wire) {
    FdStream& client = clients_.emplace_back(Await(Connect(address_)));
    Await(Failure(client.Write(wire)));
    return client;
  }

  static bool IsDropped(FdStream& client) {
    try {
      return client.ReadNow() == "";
    } catch (const Error&) {
      return true;
    }
  }

  std::string SizeOf(const std::string& body) {
    HttpClient client(address_);
    return Await(client.Fetch({"POST", "/size"}, body)).body;
  }

  long streams() const { return streams_.use_count() - 1; }

  const std::shared_ptr<int> streams_ = std::make_shared<int>();
  Router router_;
  Endpoint address_;
  std::list<FdStream> clients_;
  TaskSet server_;
};

TEST_F(SlowClients, AreDroppedWhereverTheyStall) {
  Serve({.stall = 200ms});
  for (const char* wire :
       {"", "POST /si", "POST /size HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf"}) {
    FdStream& client = Begin(wire);
    EXPECT_TRUE(Eventually([&] { return IsDropped(client); })) << wire;
  }
  Begin("GET /stream/a?endless HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(Eventually([&] { return streams() == 1; }));
  EXPECT_TRUE(Eventually([&] { return streams() == 0; }));
}

TEST_F(SlowClients, CannotStretchAHeadByTrickling) {
  Serve({.stall = 200ms});
  FdStream& client = Begin("POST /size HTTP/1.1\r\nA: ");
  EXPECT_TRUE(Eventually([&] { return Await(Failure(client.Write("a"))) || IsDropped(client); }));
}

TEST_F(SlowClients, MakeWayWhenConnectionsRunOut) {
  Serve({.connections = 8, .stall = 1h, .grace = 100ms});
  FdStream& served = Begin("GET /stream/a HTTP/1.1\r\n\r\n");
  for (int i = 0; i < 40; ++i)
    Begin(i % 2 ? "POST /si" : "POST /size HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
  EXPECT_EQ(SizeOf("abc"), "3");
  EXPECT_GE(std::ranges::count_if(clients_, IsDropped), 33);
  EXPECT_FALSE(IsDropped(served));
}

TEST_F(SlowClients, MakeWayWhenMemoryRunsOut) {
  Serve({.upload_bytes = 16_MiB, .stall = 1h, .grace = 20ms});
  for (int i = 0; i < 20; ++i) Begin("POST /size HTTP/1.1\r\nContent-Length: 8000000\r\n\r\nx");
  EXPECT_TRUE(Eventually([&] { return std::ranges::count_if(clients_, IsDropped) >= 18; }));
  EXPECT_EQ(SizeOf(std::string(6'000'000, 'x')), "6000000");
}

TEST_F(SlowClients, WhoDoNotReadAreDroppedBeforeTheirRepliesPileUp) {
  Serve({.bytes = 8_MiB, .stall = 1h, .grace = 1h});
  for (int i = 0; i < 20; ++i) Await(Begin("GET /stream/a?endless HTTP/1.1\r\n\r\n").Read());
  EXPECT_TRUE(Eventually([&] { return streams() <= 5; }));
  EXPECT_GT(streams(), 0);
}

TEST_F(SlowClients, DoNotIncludeThoseWhoseBodiesWaitTheirTurn) {
  Serve({.bytes = 68_MiB, .upload_bytes = 8_MiB, .stall = 1h, .grace = 1h});
  HttpClient client(address_);
  const std::string body(8_MiB, 'x');
  std::vector<std::optional<HttpClient::Reply>> replies(6);
  std::vector<Task<>> requests;
  requests.reserve(replies.size());
  for (auto& reply : replies)
    requests.push_back(StoreResult(client.Fetch({"POST", "/size"}, body), reply));
  Await(All(std::move(requests)));
  for (const auto& reply : replies) EXPECT_EQ(reply->body, "8388608");
}

TEST_F(SlowClients, OfOneTenantLeaveRoomForAnother) {
  Serve({.connections = 8});
  const auto status = [&](std::string_view tenant) {
    return Await(Begin(Format("GET /stream/{} HTTP/1.1\r\n\r\n", tenant)).Read()).substr(9, 3);
  };
  for (int i = 0; i < 6; ++i) EXPECT_EQ(status("greedy"), "200");
  EXPECT_EQ(status("greedy"), "429");
  EXPECT_EQ(status("modest"), "200");
}

TEST_F(SlowClients, EndASilentStreamByHangingUp) {
  Serve({});
  Await(Begin("GET /stream/a HTTP/1.1\r\n\r\n").Read());
  EXPECT_EQ(streams(), 1);
  clients_.clear();
  EXPECT_TRUE(Eventually([&] { return streams() == 0; }));
}

}  // namespace
}  // namespace bulkhead
