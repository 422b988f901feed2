// The NATS client, against real servers.
#include "base/clients/nats.h"

#include <openssl/obj_mac.h>

#include <csignal>

#include "base/clients/nats_jwt.h"
#include "base/text/text.h"
#include "base/tls/certificate.h"
#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"
#include "tests/support/local_servers.h"
#include "tests/support/property.h"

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
  EXPECT_THAT(RefusalOf(config), HasSubstr("offers no TLS"));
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

TEST(Nats, NamesTheServerToOneThatHasSeveralCertificates) {
  const TestCertificates first;
  const Path certificate = first.folder / "localhost.crt";
  const Path key = first.folder / "localhost.key";
  const auto pair = NewKey();
  WriteFile(key, ToPem(*pair));
  WriteFile(certificate, ToPem(*Sign({"localhost", 1, {{NID_subject_alt_name, "DNS:localhost"}}},
                                     *pair, nullptr, *pair)));
  WriteFile(first.folder / "conf",
            Format(R"(tls {{ certs: [{{cert_file: "{}", key_file: "{}"}},
                                     {{cert_file: "{}", key_file: "{}"}}] }})",
                   first.certificate, first.key, certificate.native(), key.native()));
  const LocalServer server(LocalServer::kNats, {"-c", first.folder / "conf"});

  Config::Nats config;
  config.set_url(Format("tls://localhost:{}", server.port()));
  config.set_tls_ca(certificate);
  const Nats nats(AccessTo(config));
  EXPECT_TRUE(Eventually([&] { return nats.connected() || !nats.refusal().empty(); }));
  EXPECT_EQ(nats.refusal(), "");
}

TEST(Nats, SignsInWithACredentialsFileHoweverItsLinesEnd) {
  using enum NatsIssuer::Kind;
  const NatsIssuer owner("owner", kOperator);
  const NatsIssuer system("system");
  const NatsIssuer account("account");
  const NatsIssuer user("user", kUser);
  const nlohmann::json unlimited = {{"subs", -1}, {"data", -1}, {"payload", -1}, {"conn", -1}};
  const auto jwt = [&](const NatsIssuer& issuer, const NatsIssuer& subject, const char* type) {
    nlohmann::json claims = {{"sub", subject.public_key()}, {"nats", unlimited}};
    claims["nats"].update({{"type", type}, {"limits", unlimited}});
    return issuer.Sign(claims);
  };
  const TemporaryFolder folder;
  WriteFile(folder / "conf", Format(R"(operator: "{}", system_account: "{}", resolver: MEMORY
                      resolver_preload: {{ {}: "{}", {}: "{}" }})",
                                    jwt(owner, owner, "operator"), system.public_key(),
                                    system.public_key(), jwt(owner, system, "account"),
                                    account.public_key(), jwt(owner, account, "account")));
  const LocalServer server(LocalServer::kNats, {"-c", folder / "conf"});
  Config::Nats config;
  config.set_url(server.url());
  config.set_credentials_file(folder / "creds");
  const auto refusal_with = [&](const std::string& seed, std::string_view line_end) {
    const std::vector<std::string> lines = {"-----BEGIN NATS USER JWT-----",
                                            jwt(account, user, "user"),
                                            "------END NATS USER JWT------",
                                            "-----BEGIN USER NKEY SEED-----",
                                            seed,
                                            "------END USER NKEY SEED------"};
    WriteFile(folder / "creds", Join(lines, line_end));
    return RefusalOf(config);
  };
  EXPECT_EQ(refusal_with(user.Seed(), "\n"), "");
  EXPECT_EQ(refusal_with(user.Seed(), " \r\n"), "");
  EXPECT_THAT(refusal_with(NatsIssuer("other", kUser).Seed(), "\n"), HasSubstr("Authorization"));
  EXPECT_THAT(ErrorOf([&] { refusal_with(user.Seed().substr(0, 50), "\n"); }),
              HasSubstr("nats.credentials_file: it must have a user's JWT and seed"));
}

TEST(Nats, TakesATokenOrAPasswordAsItIsWritten) {
  const LocalServer by_token(LocalServer::kNats, {"--auth", "s3%41cret"});
  const LocalServer by_password(LocalServer::kNats, {"--user", "u", "--pass", "p:@%41"});
  Config::Nats config;
  config.set_url(Format("s3%41cret@127.0.0.1:{}", by_token.port()));
  EXPECT_EQ(RefusalOf(config), "");
  config.set_url(Format(" nats://127.0.0.1:{} , nats://u:p:@%41@127.0.0.1:{}/", FreePort(),
                        by_password.port()));
  EXPECT_EQ(RefusalOf(config), "");
}

TEST(Nats, LeavesASilentServerForAnotherNodeThatThisHasNamed) {
  const std::array routes = {Format("nats://127.0.0.1:{}", FreePort()),
                             Format("nats://127.0.0.1:{}", FreePort())};
  const auto arguments = [&](size_t node) -> std::vector<std::string> {
    return {"--name",    std::to_string(node), "--cluster_name", "c",
            "--cluster", routes.at(node),      "--routes",       routes.at(1 - node)};
  };
  const LocalServer first(LocalServer::kNats, arguments(0));
  const LocalServer second(LocalServer::kNats, arguments(1));
  Nats far(second.url());
  const auto echo = far.Subscribe(
      "echo", [&](const NatsMessage& asked) { far.Publish({asked.reply_to, asked.data}); });
  Nats nats(first.url());
  const auto ask = [&] { return Retry([&] { return nats.Request({"echo", "hi"}, 1s); }); };
  Await(ask());
  first.Freeze();
  EXPECT_EQ(Await(ask()).data, "hi");
  EXPECT_EQ(nats.generation(), 2);
}

TEST(Nats, CarriesAnyBytesAndLetsNoneOfThemBecomeACommand) {
  const LocalServer server(LocalServer::kNats);
  Nats nats(server.url());
  const auto echo = nats.Subscribe("echo", [&](const NatsMessage& asked) {
    nats.Publish({asked.reply_to, asked.data, asked.headers});
  });
  Await(nats.WaitUntilConnected());
  CheckProperty([&](const std::string& data) {
    RC_ASSERT(Await(nats.Request({"echo", data + "\r\nPING\r\n"})).data == data + "\r\nPING\r\n");
  });
  const NatsMessage reply =
      Await(nats.Request({"echo", std::string(900'000, 'x'), {{"Name", "a\r\nOther: b"}}}));
  EXPECT_EQ(reply.data, std::string(900'000, 'x'));
  EXPECT_EQ(reply.headers, (std::map<std::string, std::string>{{"Name", "a  Other: b"}}));

  EXPECT_THAT(ErrorOf(nats.Request({"echo 0\r\n\r\nPUB echo"})), HasSubstr("no NATS subject"));
  EXPECT_THAT(ErrorOf(nats.Request({"echo", std::string(nats.max_payload(), 'x'), {{"A", "b"}}})),
              HasSubstr("max_payload"));
  nats.Publish({.data = "to nobody"});
  EXPECT_THAT(ErrorOf(nats.Request({"nobody"})), HasSubstr("nothing answers"));
  EXPECT_EQ(nats.generation(), 1);
}

TEST(NatsProtocol, WaitsForAWholeOperationAndRefusesWhatIsNone) {
  const std::string wire = "HMSG a.b 7 reply 28 30\r\nNATS/1.0 408 Late\r\nA: b \r\n\r\nhi\r\n";
  for (size_t size = 0; size < wire.size(); ++size)
    EXPECT_FALSE(ParseOperation(std::string_view(wire).substr(0, size))) << size;
  const NatsOperation whole = ParseOperation(wire + "PING").value();
  EXPECT_EQ(std::tie(whole.size, whole.subscription, whole.message.reply_to, whole.message.data),
            std::tuple(wire.size(), 7, "reply", "hi"));
  EXPECT_EQ(whole.message.headers,
            (std::map<std::string, std::string>{{"A", "b"}, {"Status", "408"}}));
  for (const char* other : {"HTTP/1.1 400 Bad\r\n", "MSG a\r\n", "MSG a 1 -1\r\n",
                            "MSG a 1 999999999999\r\n", "HMSG a 1 5 4\r\n"})
    EXPECT_THAT(ErrorOf([&] { ParseOperation(other); }), HasSubstr("does not speak NATS"));
}

}  // namespace
}  // namespace bulkhead
