#include "base/tls/context.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/certificates.h"

namespace bulkhead {
namespace {

// Whether the server shows a certificate of this authority's.
bool IsTrustedBy(const TestCertificates& authority, const Endpoint& server) {
  HttpClient client(server, std::make_shared<TlsClient>(authority.ca));
  return !Await(Failure(client.Fetch({"GET", "/healthz"})));
}

TEST(Renewal, TheApiTakesUpANewCertificateOnceItsKeyIsThereToo) {
  const TestCertificates old;
  const TestCertificates renewed;
  RunningStack stack({.arguments = {"--pool", "0"},
                      .config = Format("[api]\ntls_certificate = '{}'\ntls_key = '{}'\n"
                                       "[e2b]\ndomain = '127.0.0.1'",
                                       old.certificate, old.key),
                      .variables = {{"SSL_CERT_FILE", old.ca}}});
  const Endpoint api = Url::Parse(stack.variable("BULKHEAD_URL"), "https", 443).endpoint;
  HttpClient connected(api, std::make_shared<TlsClient>(old.ca));
  Await(connected.Fetch({"GET", "/healthz"}));

  WriteFile(old.certificate, ReadFile(renewed.certificate));
  ASSERT_TRUE(Eventually(
      [&] { return stack.Logs().find("keeping the certificate in use") != std::string::npos; }));
  EXPECT_TRUE(IsTrustedBy(old, api));

  WriteFile(old.key, ReadFile(renewed.key));
  EXPECT_TRUE(Eventually([&] { return IsTrustedBy(renewed, api); }));
  EXPECT_EQ(Await(connected.Fetch({"GET", "/healthz"})).body, "ok\n");
}

}  // namespace
}  // namespace bulkhead
