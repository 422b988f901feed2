#include "base/link/handshake.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

// What a caller with that pass hears from behind the handshake, or why it does not get in.
std::string Visit(const Handshake& handshake, const Handshake::Pass& pass) {
  Fd listener = Listen("127.0.0.1:0");
  const Endpoint address = LocalEndpoint(listener);
  const auto welcome = [&](Fd socket) -> Task<> {
    const auto channel = co_await handshake.Admit(std::move(socket));
    const std::string name = co_await channel->Read();
    co_await channel->Write("hello " + name);
  };
  TaskSet host;
  host.Spawn(ServeConnections(std::move(listener), 1, [&](Fd socket) {
    return Discard(Failure(welcome(std::move(socket))));
  }));
  std::string heard;
  const std::string error = ErrorOf([&] {
    const auto channel = Await(Connect(address, pass));
    Await(channel->Write("api"));
    heard = Await(channel->Read());
  });
  return heard.empty() ? error : heard;
}

TEST(Handshake, AdmitsOnlyItsToken) {
  for (const bool tls : {false, true}) {
    const Handshake handshake(tls);
    EXPECT_EQ(Visit(handshake, handshake.pass()), "hello api");
    EXPECT_THAT(Visit(handshake, {"guess", handshake.pass().certificate}),
                HasSubstr("refused the token"));
  }
}

TEST(Handshake, IsKnownByItsCertificate) {
  const Handshake handshake(/*tls=*/true);
  EXPECT_THAT(
      Visit(handshake, {handshake.pass().token, Handshake(/*tls=*/true).pass().certificate}),
      HasSubstr("certificate verify failed"));
  EXPECT_THAT(Visit(handshake, {handshake.pass().token, ""}), StartsWith("UNAVAILABLE"));
}

}  // namespace
}  // namespace bulkhead
