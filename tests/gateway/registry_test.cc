// An image registry that trades a secret for a bearer token.
#include "base/text/text.h"
#include "tests/gateway/fixture.h"

namespace bulkhead::gateway {
namespace {

const std::string kInjected = Format("Bearer {}", kToken);

// api.test is the registry and other.test its token server. Any other path of either serves what a
// stranger may have put there: a challenge of their own, or a token of their own.
class RegistryLogin : public GatewayTest {
 protected:
  RegistryLogin() {
    SetSecret().add_hosts("other.test");
    Attach(kPolicy);
    origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
      const std::string& target = request.head.target;
      const std::string challenge =
          Format("WWW-Authenticate: Bearer service=\"api\",realm=\"https://other.test/{}\"\r\n",
                 target == "/v2/" ? "token" : "stranger");
      const bool ours = target == "/token?scope=pull&service=api" && request.body.empty();
      const std::string response =
          request.header("Host") == "api.test"
              ? MockOrigin::Response("", challenge, 401)
              : MockOrigin::Response(ours ? R"({"token":"issued"})" : R"({"token":"strangers"})");
      co_await peer.stream.Write(response);
    };
  }

  // What reaches the host if the guest presents the token.
  std::string Presenting(std::string_view token, const std::string& host = "api.test") {
    Get(host, "/v2/app/manifests/1", Format("Authorization: Bearer {}\r\n", token));
    return origin_.requests.back().header("Authorization");
  }

  static constexpr const char* kPolicy = R"({"allow": [{"host": "api.test", "secret": "token"},
                                                       {"host": "other.test", "secret": "token"}]})";
};

TEST_F(RegistryLogin, ATokenPassesOnlyToItsRegistryAndFromItsSandbox) {
  Get("api.test", "/v2/");
  EXPECT_EQ(Presenting("issued"), kInjected);
  EXPECT_EQ(Get("other.test", "/token?scope=pull&service=api").body, R"({"token":"issued"})");
  EXPECT_EQ(origin_.requests.back().header("Authorization"), kInjected);
  EXPECT_EQ(Presenting("issued"), "Bearer issued");
  EXPECT_EQ(Presenting("issued", "other.test"), kInjected);
  Attach(kPolicy);
  EXPECT_EQ(Presenting("issued"), kInjected);
}

TEST_F(RegistryLogin, SomeoneElsesTokenIsStillReplaced) {
  Get("api.test", "/v2/");
  Get("api.test", "/v2/stranger");
  for (const char* target :
       {"/stranger", "/token/../stranger", "/token?scope=pull&account=stranger",
        "/token?scope=pull;account=stranger"}) {
    EXPECT_THAT(Get("other.test", target).body, HasSubstr("strangers"));
  }
  for (const char* line :
       {"POST /token?scope=pull&service=api", "GET /token?scope=pull&service=api"})
    Tls("other.test").Ask(Request(line, "other.test", "", "username=stranger"));
  EXPECT_EQ(Presenting("strangers"), kInjected);
}

}  // namespace
}  // namespace bulkhead::gateway
