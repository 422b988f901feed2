#include "tests/e2b/e2b_test.h"

namespace bulkhead {
namespace {

TEST_F(E2b, ServesThePythonSdk) { RunClient(stack_, "tests/e2b/sync_sdk.py"); }
TEST_F(E2b, ServesTheAsyncPythonSdk) { RunClient(stack_, "tests/e2b/async_sdk.py"); }
TEST_F(E2b, ServesTheJavaScriptSdk) { RunClient(stack_, "tests/e2b/sdk.cjs"); }

TEST_F(E2b, RunsTheExample) {
  EXPECT_EQ(RunClient(stack_, "examples/e2b_program.py"),
            "3 fish\n1 red\nafter a pause: red fish blue fish old fish\n");
}

TEST_F(E2b, EnforcesNetworkRulesAndKeepsInjectedValuesSealed) {
  origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    co_await peer.stream.Write(
        MockOrigin::Response(request.header("Authorization") + ' ' + request.header("X-Key")));
  };
  RunClient(stack_, "tests/e2b/network_sdk.py");

  std::map<std::string, std::string> seen;
  for (const SeenRequest& request : origin_.requests)
    seen[request.head.target] = request.header("Authorization") + ' ' + request.header("X-Key");
  EXPECT_EQ(seen["/injected"], "Bearer literal-Zq81x stored-Zq81x");
  EXPECT_EQ(seen["/forked"], "Bearer literal-Zq81x stored-Zq81x");
  EXPECT_EQ(seen["/other"], "(none) (none)");
  EXPECT_FALSE(seen.contains("/denied"));
  const ProcessOutput search =
      Await(Capture({.argv = {"grep", "-rlD", "skip", "Zq81x", stack_.data_folder()}}));
  EXPECT_EQ(search.out, "");
  EXPECT_THAT(stack_.Logs(), Not(HasSubstr("Zq81x")));
}

TEST_F(E2b, HoldsUpAProcessRatherThanBufferForAStalledReaderAndThenDropsIt) {
  RunClient(stack_, "tests/e2b/stalled_reader.py",
            {std::to_string(stack_.Members().at("api").pid)});
}

TEST(E2bOverTls, ServesTheSdksAndTheCommandLineUnderTheOperatorsDefaults) {
  const TemporaryFolder keys;
  const Path certificate = keys / "api.crt";
  ASSERT_TRUE(Await(Capture({.argv = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                      "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=localhost",
                                      "-addext", "subjectAltName=DNS:localhost", "-addext",
                                      "basicConstraints=critical,CA:FALSE", "-keyout",
                                      keys / "api.key", "-out", certificate}}))
                  .status.ok());
  const RunningStack stack({.arguments = {"--pool", "0"},
                            .config = Format("[api]\ntls_certificate = '{}'\ntls_key = '{}'\n"
                                             "[e2b]\nallow_internet = false",
                                             certificate.native(), (keys / "api.key").native())});
  EXPECT_THAT(stack.variable("E2B_API_URL"), StartsWith("https://localhost:"));
  const std::string id(
      Trim(RunClient(stack, "tests/e2b/tls_sdk.py", {}, {{"SSL_CERT_FILE", certificate}})));
  RunClient(stack, "tests/e2b/tls_sdk.cjs", {id}, {{"NODE_EXTRA_CA_CERTS", certificate}});

  Command list = stack.CliCommand({"sandbox", "list"});
  list.environment.erase("SSL_CERT_FILE");
  EXPECT_THAT(Await(Capture(list)).err, HasSubstr("certificate"));
  list.environment["SSL_CERT_FILE"] = certificate;
  EXPECT_THAT(Await(Capture(list)).out, HasSubstr(id));
}

}  // namespace
}  // namespace bulkhead
