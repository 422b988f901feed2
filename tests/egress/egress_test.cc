#include "tests/egress/egress_test.h"

namespace bulkhead {

MockInternet::MockInternet(bool behind_proxy) {
  if (behind_proxy || getenv("BULKHEAD_TEST_PROXY")) proxy_.emplace();
  WriteFile(folder_ / "origin-ca.pem", origin_.identity.certificate);
  for (const char* name :
       {"api.test", "other.test", "hooks.test", "pypi.test", "npm.test", "apt.test"}) {
    resolver_.records[name] = {std::string(kMockPublicAddress)};
  }
}

MockInternet::~MockInternet() {
  if (!proxy_ ||
      std::ranges::count(origin_.requests, kMockPublicAddress, &SeenRequest::address) == 0)
    return;
  EXPECT_TRUE(
      Eventually([this] { return proxy_->Log().find("TCP_TUNNEL/200") != std::string::npos; }));
}

StackSetup MockInternet::SetupWith(std::string_view config) const {
  return {.arguments = {"--pool", "0", "--upstream-ca", folder_ / "origin-ca.pem", "--resolve",
                        "git.test=127.0.0.1"},
          .config = Format("[gateway]\ndns_servers = [\"{}\"]\nproxy = \"{}\"\n{}",
                           resolver_.address, proxy_ ? proxy_->url() : "",
                           ReplaceAll(config, "{folder}", folder_.path().native()))};
}

void EgressTest::SetSecret(std::vector<std::string> arguments, const std::string& value) {
  arguments.insert(arguments.begin(), {"secret", "set"});
  const ProcessOutput output = stack_.Cli(arguments, value + '\n');
  EXPECT_TRUE(output.status.ok()) << output.err;
}

bool EgressTest::OriginWasAskedFor(std::string_view target) const {
  return std::ranges::any_of(origin_.requests,
                             [&](const SeenRequest& seen) { return seen.head.target == target; });
}

JobSpec WithEgress(JobSpec spec, std::string_view policy) {
  *spec.mutable_egress() = FromJson<Egress>(policy);
  return WithTimeout(std::move(spec), 240s);
}

}  // namespace bulkhead
