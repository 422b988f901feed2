#include "base/link/door.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

// What a caller with that pass hears from behind the door, or why it does not get in.
std::string Visit(const Door& door, const Door::Pass& pass) {
  Fd listener = Listen("127.0.0.1:0");
  const Endpoint address = LocalEndpoint(listener);
  const auto welcome = [&](Fd socket) -> Task<> {
    const auto channel = co_await door.Admit(std::move(socket));
    const std::string name = co_await channel->Read();
    co_await channel->Write("hello " + name);
  };
  TaskSet host;
  host.Spawn(ServeConnections(std::move(listener), 1, [&](Fd socket) {
    return Discard(Failure(welcome(std::move(socket))));
  }));
  std::string heard;
  const std::string error = ErrorOf([&] {
    const auto channel = Await(Knock(address, pass));
    Await(channel->Write("api"));
    heard = Await(channel->Read());
  });
  return heard.empty() ? error : heard;
}

TEST(Door, AdmitsOnlyItsToken) {
  for (const bool tls : {false, true}) {
    const Door door(tls);
    EXPECT_EQ(Visit(door, door.pass()), "hello api");
    EXPECT_THAT(Visit(door, {"guess", door.pass().certificate}), HasSubstr("refused the token"));
  }
}

TEST(Door, IsKnownByItsCertificate) {
  const Door door(/*tls=*/true);
  EXPECT_THAT(Visit(door, {door.pass().token, Door(/*tls=*/true).pass().certificate}),
              HasSubstr("certificate verify failed"));
  EXPECT_THAT(Visit(door, {door.pass().token, ""}), StartsWith("UNAVAILABLE"));
}

}  // namespace
}  // namespace bulkhead
