// A gateway whose way out is a company's proxy.
#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

class Proxy : public EgressTest {
 protected:
  Proxy()
      : EgressTest(R"(no_proxy = ["*.direct.test"]
                          private_ranges = ["127.0.0.0/8"])",
                   /*behind_proxy=*/true) {}
};

TEST_F(Proxy, CarriesWhatIsPublicByItsAddressAndOpensNothingElse) {
  resolver_.records["a.direct.test"] = {"11.0.0.3"};
  resolver_.records["inward.test"] = {"10.0.0.1"};
  resolver_.records["proxy.test"] = {"127.0.0.1"};
  SetSecret({"key", "--host", "api.test", "--header", "X-Key: {}"}, "sealed-value");
  const JobSpec spec = WithEgress(
      Bash(Format("for url in https://api.test http://a.direct.test http://git.test "
                  "http://inward.test http://proxy.test:{}; "
                  "do curl -s -o /dev/null -w '%{{http_code}} ' $url; done",
                  proxy_->port())),
      Format(
          R"({{"allow": [{{"host": "api.test", "secret": "key"}}, {{"host": "*.test", "ports": [80, {}]}}]}})",
          proxy_->port()));
  EXPECT_EQ(stack_.Run(spec).stdout(), "200 200 200 403 403 ");
  EXPECT_EQ(origin_.requests.at(0).header("X-Key"), "sealed-value");
  EXPECT_EQ(origin_.requests.at(0).header("Proxy-Authorization"), "(none)");

  ASSERT_TRUE(Eventually(
      [&] { return proxy_->Log().find("CONNECT 11.0.0.2:443 gateway") != std::string::npos; }));
  const std::string log = proxy_->Log();
  EXPECT_THAT(log, AllOf(Not(HasSubstr("11.0.0.3")), Not(HasSubstr("CONNECT 127.")),
                         Not(HasSubstr("10.0.0.1"))));

  proxy_.reset();
  EXPECT_THAT(
      stack_
          .Run(WithEgress(Bash("curl -s https://api.test"), R"({"allow": [{"host": "api.test"}]})"))
          .stdout(),
      AllOf(HasSubstr("proxy cannot be reached"), Not(HasSubstr("127.0.0.1"))));
}

}  // namespace

}  // namespace bulkhead
