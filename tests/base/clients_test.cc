// The NATS and Redis clients, against real servers.
#include <csignal>

#include "base/clients/nats.h"
#include "base/clients/redis.h"
#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

std::string RefusalOf(const Config::Nats& config) {
  const Nats nats(AccessTo(config));
  EXPECT_TRUE(Eventually([&] { return nats.connected() || !nats.refusal().empty(); }));
  return nats.refusal();
}

TEST(Nats, SpeaksTlsOnlyToTheServerThatWasMeant) {
  const TestCertificates ours;
  const LocalServer server(LocalServer::kNats, {"--tlsverify", "--tlscacert", ours.ca, "--tlscert",
                                                ours.certificate, "--tlskey", ours.key});
  auto config = ours.For<Config::Nats>("tls://127.0.0.1", server.port());
  Nats nats(AccessTo(config));
  Await(nats.WaitUntilConnected());
  EXPECT_THAT(Await(nats.Request({"$JS.API.INFO"})).data, HasSubstr("account_info"));
  EXPECT_EQ(nats.own_host(), "127.0.0.1");

  EXPECT_THAT(RefusalOf(ours.For<Config::Nats>("tls://localhost", server.port())),
              HasSubstr("mismatch"));
  const TestCertificates theirs;
  config.set_tls_ca(theirs.ca);
  EXPECT_THAT(RefusalOf(config), HasSubstr("certificate"));
  config.set_tls_ca(theirs.folder / "absent");
  EXPECT_THAT(ErrorOf([&] { const Nats unused(AccessTo(config)); }), HasSubstr("nats.tls_ca"));
}

TEST(Nats, DoesNotFallBackFromTls) {
  const LocalServer server(LocalServer::kNats);
  Config::Nats config;
  config.set_url(Format("tls://127.0.0.1:{}", server.port()));
  EXPECT_THAT(RefusalOf(config), HasSubstr("Secure"));
}

TEST(Nats, KeepsItsSubscriptionsThroughARefusalOfItsPassword) {
  const TemporaryFolder folder;
  const auto require = [&](std::string_view password) {
    WriteFile(folder / "conf", Format("authorization {{ user: u, password: {} }}", password));
  };
  require("right");
  LocalServer server(LocalServer::kNats, {"-c", folder / "conf"});
  Nats nats(Format("nats://u:right@127.0.0.1:{}", server.port()));
  const auto echo = nats.Subscribe(
      "echo", [&](const NatsMessage& asked) { nats.Publish({asked.reply_to, asked.data}); });
  Await(nats.WaitUntilConnected());

  require("other");
  server.Kill(SIGHUP);
  ASSERT_TRUE(Eventually([&] { return !nats.refusal().empty(); }));
  require("right");
  server.Kill(SIGHUP);
  Await(nats.WaitUntilConnected());
  EXPECT_EQ(Await(nats.Request({"echo", "hi"})).data, "hi");
}

TEST(Redis, SpeaksTlsOnlyToTheServerThatWasMeant) {
  const TestCertificates ours;
  const LocalServer server(
      LocalServer::kRedis,
      {"--port", "0", "--tls-port", "{port}", "--tls-ca-cert-file", ours.ca, "--tls-cert-file",
       ours.certificate, "--tls-key-file", ours.key, "--requirepass", "word"});
  const auto ping = [](const Config::Redis& config) {
    return ErrorOf(Redis(AccessTo(config)).Call({"PING"}));
  };
  auto config = ours.For<Config::Redis>("rediss://:word@127.0.0.1", server.port());
  EXPECT_EQ(ping(config), "no error");
  EXPECT_THAT(ping(ours.For<Config::Redis>("rediss://:word@localhost", server.port())),
              HasSubstr("mismatch"));
  const TestCertificates theirs;
  config.set_tls_ca(theirs.ca);
  EXPECT_THAT(ping(config), HasSubstr("certificate verify failed"));
}

TEST(Redis, SendsAScriptOnceAndKeepsItsCallsInOrder) {
  const LocalServer server(LocalServer::kRedis);
  Redis redis(server.url());
  constexpr std::string_view kAppend = "return redis.call('APPEND', KEYS[1], ARGV[1])";
  Await(All(redis.Eval(kAppend, {"log"}, {"a"}), redis.Call({"APPEND", "log", "b"}),
            redis.Eval(kAppend, {"log"}, {"c"}), redis.Call({"APPEND", "log", "d"})));
  EXPECT_THAT(Await(redis.Call({"INFO", "commandstats"})).text,
              AllOf(HasSubstr("cmdstat_eval:calls=1,"), HasSubstr("cmdstat_evalsha:calls=1,")));
  Await(redis.Call({"SCRIPT", "FLUSH"}));
  Await(redis.Eval(kAppend, {"log"}, {"e"}));
  EXPECT_EQ(Await(redis.Call({"GET", "log"})).text, "abcde");
}

TEST(Redis, LeavesAServerThatHasBecomeAReplica) {
  const LocalServer server(LocalServer::kRedis);
  Redis redis(server.url());
  const std::string first = Await(redis.Call({"CLIENT", "ID"})).text;
  Await(redis.Call({"REPLICAOF", "127.0.0.1", std::to_string(FreePort())}));
  EXPECT_THAT(ErrorOf(redis.Eval("return redis.call('SET', KEYS[1], 1)", {"a"}, {})),
              StartsWith("UNAVAILABLE"));
  EXPECT_NE(Await(redis.Call({"CLIENT", "ID"})).text, first);
}

}  // namespace
}  // namespace bulkhead
