#include <openssl/obj_mac.h>

#include "base/clients/nats.h"
#include "base/tls/certificate.h"
#include "model/config.h"
#include "tests/support/async.h"
#include "tests/support/certificates.h"
#include "tests/support/local_servers.h"

namespace bulkhead {
namespace {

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

}  // namespace
}  // namespace bulkhead
