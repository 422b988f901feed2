// The Redis client, against a real server.
#include "base/clients/redis.h"

#include <csignal>

#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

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
