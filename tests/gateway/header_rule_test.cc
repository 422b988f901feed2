// Headers that a policy carries sealed.
#include "model/egress/header_rule.h"

#include "base/messages.h"
#include "tests/gateway/fixture.h"

namespace bulkhead::gateway {
namespace {

class HeaderRules : public GatewayTest {
 protected:
  HeaderRules() {
    policy_ = FromJson<Egress>(R"({"allow": [{"host": "api.test"}, {"host": "other.test"}]})");
  }

  HeaderRule& Add(const std::string& host, const std::map<std::string, std::string>& headers,
                  const std::string& tenant = "acme") {
    return *policy_.add_headers() = egress::SealHeaders(tenant, host, headers, sealing_.public_key);
  }
  void Start() { Attach(ToJson(policy_)); }
  std::string Seen(std::string_view header) const { return origin_.requests.back().header(header); }

  Egress policy_;
};

TEST_F(HeaderRules, OnlyTheClosestAppliesAndOnlyOverTls) {
  Add("*.test", {{"X-Wide", "wide"}});
  Add("api.test", {{"X-Exact", "exact"}});
  Start();
  Get("api.test", "/", "X-Exact: the guest's\r\nAuthorization: its own\r\n");
  EXPECT_EQ(Seen("X-Exact"), "exact");
  EXPECT_EQ(Seen("X-Wide"), "(none)");
  EXPECT_EQ(Seen("Authorization"), "its own");
  Get("other.test");
  EXPECT_EQ(Seen("X-Wide"), "wide");
  Plain("api.test").Ask(Request("GET /", "api.test"));
  EXPECT_EQ(Seen("X-Exact"), "(none)");
}

TEST_F(HeaderRules, MaskEchoesOfValuesButNotOfCommonWords) {
  Add("api.test", {{"Authorization", "Bearer literal-token"},
                   {"Content-Type", "application/json"},
                   {"X-Count", "1"}});
  Start();
  origin_.AnswerWith(MockOrigin::Response("literal-token application/json 1"));
  EXPECT_EQ(Get("api.test", "/", "X-Api-Key: another account\r\n").body,
            "************* application/json 1");
  EXPECT_EQ(Seen("Authorization"), "Bearer literal-token");
  EXPECT_EQ(Seen("X-Api-Key"), "(none)");
}

TEST_F(HeaderRules, MaskAShortValueInAHeaderForCredentials) {
  Add("api.test", {{"X-Api-Key", "k3y9"}});
  Start();
  origin_.AnswerWith(MockOrigin::Response("<k3y9>"));
  EXPECT_EQ(Get("api.test").body, "<****>");
}

TEST_F(HeaderRules, FillInSecretsButKeepThemToTheirHosts) {
  SetSecret("bound");
  SecretInfo& free = SetSecret("free", "free");
  free.clear_hosts();
  free.clear_header();
  free.set_unbound(true);
  Add("api.test", {{"X-Key", "${e2b.secrets.token}+${e2b.secrets.FREE}"}});
  Add("other.test", {{"X-Key", "${e2b.secrets.token}"}});
  Start();
  origin_.AnswerWith(MockOrigin::Response("bound free"));
  EXPECT_EQ(Get("api.test").body, "***** ****");
  EXPECT_EQ(Seen("X-Key"), "bound+free");
  EXPECT_THAT(Get("other.test").body, HasSubstr("is not bound to other.test"));
  EXPECT_EQ(origin_.requests.size(), 1);
}

TEST_F(HeaderRules, CannotBeMovedToAnotherHostOrTenant) {
  Add("elsewhere.test", {{"X-Key", "value"}}).set_host("api.test");
  Add("other.test", {{"X-Key", "value"}}, "rival");
  Start();
  for (const char* host : {"api.test", "other.test"})
    EXPECT_THAT(Get(host).body, HasSubstr("sealed for someone else"));
  EXPECT_THAT(origin_.requests, IsEmpty());
}

TEST_F(HeaderRules, RefuseWhatCouldChangeTheRequestsShape) {
  for (const auto& header : std::map<std::string, std::string>{{"Host", "a.test"},
                                                               {"Content_Length", "0"},
                                                               {"A B", "c"},
                                                               {"X-Line", "a\r\nb: c"},
                                                               {"X-Open", "${e2b.secrets.a"}}) {
    EXPECT_THAT(ErrorOf([&] { Add("api.test", {header}); }), StartsWith("INVALID_ARGUMENT"));
  }
}

}  // namespace
}  // namespace bulkhead::gateway
