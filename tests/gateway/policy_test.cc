// Hosts, addresses, paths and decisions, with no socket.
#include "base/http/message.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "gateway/policy/decide.h"
#include "gateway/policy/token_bucket.h"
#include "model/config.h"
#include "model/egress/path.h"
#include "model/egress/shorthand.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead::gateway {
namespace {

using egress::HostPattern;

Policy PolicyOf(std::string_view json, std::string_view toml = {},
                const std::string& tenant = "acme") {
  return egress::MakePolicy(FromJson<Egress>(json), tenant,
                            ParseConfig(toml, "test", {}).gateway());
}

// "REASON" for a denial, and otherwise the protocol.
std::string Outcome(const Policy& policy, std::string_view to, std::string_view request = {}) {
  Intent intent{Destination::Parse(to, 443).value()};
  const auto [method, path] = Cut(request, ' ');
  if (!request.empty()) intent.request = {std::string(method), std::string(path)};
  const Verdict verdict = Decide(policy, intent);
  return verdict.allowed() ? EgressRule::Protocol_Name(verdict.protocol)
                           : AuditEvent::Reason_Name(verdict.reason);
}

rc::Gen<std::string> Spelled(std::vector<std::string> pieces, size_t most) {
  return rc::gen::mapcat(rc::gen::inRange<size_t>(1, most + 1), [=](size_t count) {
    return rc::gen::map(
        rc::gen::container<std::vector<std::string>>(count, rc::gen::elementOf(pieces)),
        [](const auto& chosen) { return Join(chosen, ""); });
  });
}

std::string Dotted(uint32_t n) {
  return Format("{}.{}.{}.{}", n >> 24, n >> 16 & 255, n >> 8 & 255, n & 255);
}

TEST(Decisions, ADenialSparesItsExceptionsByNameOrByResolvedAddress) {
  const Policy policy = PolicyOf(R"({"publicInternet": true,
      "deny": [{"cidr": "11.0.0.0/8", "except": ["11.1.0.0/16", "*.good.test"]}]})");
  const auto admits = [&](std::string_view name, std::string_view address) {
    const Route route{Address::Parse(address).value(), 443, Route::Standing::kOpen};
    return Decide(policy, {Destination::Parse(name, 443).value(), {}, route}).allowed();
  };
  EXPECT_FALSE(admits("a.test", "11.2.0.1"));
  EXPECT_TRUE(admits("a.test", "11.1.0.1"));
  EXPECT_TRUE(admits("a.good.test", "11.2.0.1"));
  EXPECT_EQ(Outcome(policy, "11.2.0.1:5432"), "DENY_RULE");
  EXPECT_EQ(Outcome(policy, "11.1.0.1:5432"), "TCP");
}

TEST(Decisions, ARangeCanBeAllowedOnAllPorts) {
  const Policy policy = PolicyOf(R"({"allow": [{"cidr": "11.0.0.0/24", "allPorts": true}]})");
  EXPECT_EQ(Outcome(policy, "11.0.0.2:5432"), "TCP");
  EXPECT_EQ(Outcome(policy, "11.0.1.2:5432"), "NO_RULE");
}

TEST(Hosts, HaveOneSpelling) {
  EXPECT_EQ(Host::Parse("API.Example.com.")->text(), "api.example.com");
  EXPECT_EQ(Host::Parse("::FFFF:b00:2")->text(), "11.0.0.2");
  for (const std::string_view text : {"", ".", "a..b", "a.b..", "[a.b]", "a b", "a/b", "a@b",
                                      "a:80", "-a.b", "*.b", "bücher.test", "a%2eb"}) {
    EXPECT_FALSE(Host::Parse(text)) << text;
  }
  EXPECT_FALSE(Host::Parse(std::string_view("a\0.b", 4)));
  EXPECT_FALSE(Host::Parse(std::string(64, 'a') + ".test"));
}

TEST(Hosts, WhateverParsesIsCanonical) {
  CheckProperty([] {
    const auto host =
        Host::Parse(*Spelled({"a", "B", ".", ".", "0", "x", "-", ":", "[", {'\0'}, "1"}, 5));
    if (!host) return;
    RC_ASSERT(Host::Parse(host->text()) == host);
    RC_ASSERT(host->text().find_first_not_of("abx-01.:") == std::string::npos);
    RC_ASSERT(Destination::Parse(Destination{*host, 8}.ToString(), 1) == (Destination{*host, 8}));
  });
}

TEST(Hosts, WildcardMatchesExactlyTheNamesBelowItsSuffix) {
  CheckProperty([] {
    const auto labels = [] { return *Spelled({"a.", "b.", "ab.", "ba."}, 3) + "test"; };
    const std::string suffix = labels();
    const std::string name = labels();
    const auto wanted = Split(suffix, '.');
    const auto given = Split(name, '.');
    const bool below =
        given.size() > wanted.size() && std::equal(wanted.rbegin(), wanted.rend(), given.rbegin());
    const Host host = *Host::Parse(ToUpper(name) + '.');
    RC_ASSERT(HostPattern::Parse("*." + suffix)->Matches(host) == below);
    RC_ASSERT(HostPattern::Parse(suffix)->Matches(host) == (name == suffix));
  });
}

TEST(Addresses, OtherSpellingsAreNeitherAddressesNorNames) {
  for (const char* text :
       {"0177.0.0.1", "0x7f.0.0.1", "127.1", "2130706433", "0x7f000001", "127.0.0.1.", "127.0.0.01",
        "fe80::1%eth0", "[::1]", "1.2.3.4.5", " 127.0.0.1"}) {
    EXPECT_FALSE(Host::Parse(text)) << text;
  }
}

TEST(Addresses, OnlyThoseOfTheInternetArePublic) {
  for (const char* text :
       {"0.0.0.0", "10.1.2.3", "100.100.100.200", "127.0.0.1", "169.254.169.254", "168.63.129.16",
        "172.31.255.255", "192.168.0.1", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1",
        "fd00:ec2::254", "fe80::1", "ff02::1", "2001::1", "2001:db8::1", "64:ff9b:1::a00:1"}) {
    EXPECT_FALSE(IsPublic(*Address::Parse(text))) << text;
  }
  for (const char* text : {"11.0.0.2", "172.32.0.0", "100.128.0.0", "2606:4700::1"}) {
    EXPECT_TRUE(IsPublic(*Address::Parse(text))) << text;
  }
}

TEST(Addresses, EmbeddedIpv4IsJudgedAsItself) {
  CheckProperty([] {
    const uint32_t number = *rc::gen::element(10U, 11U, 127U, 169U, 192U, 240U) << 24 |
                            *rc::gen::arbitrary<uint32_t>() >> 8;
    const std::string v4 = Dotted(number);
    const Policy policy =
        PolicyOf(Format(R"({{"publicInternet": true, "deny": [{{"cidr": "{}"}}]}})", v4));
    for (const std::string& v6 : {"::ffff:" + v4, "::" + v4, "64:ff9b::" + v4,
                                  Format("2002:{:x}:{:x}::1", number >> 16, number & 0xffff)}) {
      RC_ASSERT(IsPublic(*Address::Parse(v6)) == IsPublic(*Address::Parse(v4)));
      RC_ASSERT(Outcome(policy, Format("[{}]", v6)) == "DENY_RULE");
    }
  });
}

TEST(Addresses, RangeHoldsExactlyThoseWithItsPrefix) {
  CheckProperty([] {
    const auto bits = *rc::gen::resize(100, rc::gen::inRange(0, 33));
    const auto mask = static_cast<uint32_t>(~0ULL << (32 - bits));
    const uint32_t first = *rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()) & mask;
    const uint32_t other = first ^ (1U << *rc::gen::resize(100, rc::gen::inRange(0, 32)));
    const auto range = egress::Cidr::Parse(Format("{}/{}", Dotted(first), bits));
    RC_ASSERT(range->Contains(*Address::Parse(Dotted(other))) == ((other & mask) == first));
    RC_ASSERT(!range->Contains(*Address::Parse("2606:4700::1")));
  });
}

// As the most lenient of servers would: decoding twice, and taking every chance to see a dot
// segment.
std::string LenientlyResolved(const std::string& path) {
  const std::string decoded = ReplaceAll(PercentDecode(PercentDecode(path)), "\\", "/");
  std::vector<std::string_view> kept;
  for (const std::string_view whole : Split(decoded, '/')) {
    const std::string_view segment = Trim(Cut(whole, ';').first);
    if (segment == ".." && !kept.empty()) kept.pop_back();
    if (segment != ".." && segment != "." && !segment.empty()) kept.push_back(segment);
  }
  return Format("/{}/", Join(kept, "/"));
}

TEST(Paths, NoServerReadsAnAllowedPathAsOutsideTheRules) {
  const Policy allowing = PolicyOf(R"({"allow": [{"host": "a.test", "pathPrefixes": ["/v1"]}]})");
  const Policy denying = PolicyOf(R"({"allow": [{"host": "a.test"}],
                                      "deny": [{"host": "a.test", "pathPrefixes": ["/admin/"]}]})");
  CheckProperty([&] {
    for (int round = 0; round < 20; ++round) {
      const std::string path = *rc::gen::element<std::string>("/v1/", "/") +
                               *Spelled({"/", "/", "..", ".", "%2e", "%2f", "%252e", "\\", ";",
                                         "%20", "v1", "admin", "%41dmin"},
                                        5);
      const std::string resolved = ToLower(LenientlyResolved(path));
      if (Outcome(allowing, "a.test", "GET " + path) == "HTTP")
        RC_ASSERT(resolved.starts_with("/v1/"));
      if (Outcome(denying, "a.test", "GET " + path) == "HTTP")
        RC_ASSERT(!resolved.starts_with("/admin/"));
    }
  });
  EXPECT_EQ(Outcome(allowing, "a.test", "GET /v1"), "HTTP");
  EXPECT_EQ(Outcome(allowing, "a.test", "GET /v1/.well-known/%C3%A9"), "HTTP");
  EXPECT_EQ(Outcome(allowing, "a.test", "GET /v1beta"), "NO_RULE");
  EXPECT_EQ(Outcome(denying, "a.test", "GET /administer"), "HTTP");
}

TEST(Decide, ScopesASharedServiceToOneBucketAndItsMethods) {
  const Policy policy = PolicyOf(
      R"({"allow": [{"host": "s3.test", "methods": ["get"], "pathPrefixes": ["/ours/"]}]})");
  EXPECT_EQ(Outcome(policy, "s3.test", "GET /ours/key"), "HTTP");
  EXPECT_EQ(Outcome(policy, "s3.test", "PUT /ours/key"), "NO_RULE");
  EXPECT_EQ(Outcome(policy, "s3.test", "GET /theirs/key"), "NO_RULE");
  EXPECT_EQ(Outcome(policy, "theirs.s3.test"), "NO_RULE");
}

TEST(Decide, PublicInternetInspectsTheWebAndLeavesOutMailAndResolvers) {
  const Policy policy = PolicyOf(R"({"publicInternet": true, "deny": [{"host": "*.bad.test"}]})");
  EXPECT_EQ(Outcome(policy, "a.test"), "HTTP");
  EXPECT_EQ(Outcome(policy, "11.0.0.2:80"), "HTTP");
  EXPECT_EQ(Outcome(policy, "a.test:22"), "TCP");
  EXPECT_EQ(Outcome(policy, "WWW.bad.test.:22"), "DENY_RULE");
  for (const char* to : {"a.test:25", "11.0.0.2:53", "a.test:853"})
    EXPECT_EQ(Outcome(policy, to), "NO_RULE");
}

TEST(Decide, RuleAgainstSomeRequestsForcesInspection) {
  EXPECT_EQ(Outcome(PolicyOf(R"({"allow": [{"host": "a.test", "protocol": "TCP"}],
                                 "deny": [{"host": "a.test", "methods": ["PUT"]}]})"),
                    "a.test"),
            "HTTP");
}

TEST(Decide, JobCanOnlyNarrowItsTenantsCeiling) {
  constexpr std::string_view kToml = R"(
    [gateway.policies.packages]
    allow = [{host = "*.pkg.test", methods = ["GET"]}]
    [gateway.ceilings.acme]
    policy = "packages"
    allow = [{host = "db.test", ports = [5432], protocol = "TCP"}]
    limits = {max_bytes_sent = 100}
    tripwire = {action = "CUT_NETWORK"}
    [gateway.ceilings."*"])";
  const Policy greedy =
      PolicyOf(R"({"publicInternet": true, "allow": [{"host": "a.pkg.test", "protocol": "TCP"}],
                                     "limits": {"maxBytesSent": 999, "maxConnections": 3}})",
               kToml);
  EXPECT_EQ(Outcome(greedy, "a.pkg.test"), "HTTP");
  EXPECT_EQ(Outcome(greedy, "a.pkg.test", "PUT /"), "ABOVE_CEILING");
  EXPECT_EQ(Outcome(greedy, "a.test"), "ABOVE_CEILING");
  EXPECT_EQ(Outcome(greedy, "db.test:5432"), "TCP");
  EXPECT_EQ(greedy.limits.max_bytes_sent(), 100);
  EXPECT_EQ(greedy.limits.max_connections(), 3);
  EXPECT_EQ(greedy.tripwire.action(), Tripwire::CUT_NETWORK);

  EXPECT_EQ(Outcome(PolicyOf("{}", kToml), "db.test:5432"), "NO_RULE");
  EXPECT_EQ(Outcome(PolicyOf(R"({"policy": "packages"})", kToml), "a.pkg.test", "GET /"), "HTTP");
  EXPECT_EQ(Outcome(PolicyOf(R"({"policy": "packages"})", kToml, "rival"), "a.pkg.test"),
            "ABOVE_CEILING");
}

TEST(MakePolicy, NamesTheRuleThatIsWrong) {
  for (const char* rule :
       {R"({"host": "https://a.test"})", R"({"host": "*"})", R"({"host": "a.*.test"})",
        R"({"cidr": "10.0.0.1/8"})", R"({"cidr": "a.test"})", R"({"host": "a.test", "ports": [0]})",
        R"({"host": "a.test", "methods": ["G T"]})",
        R"({"host": "a.test", "pathPrefixes": ["v1"]})", R"({"host": "*.a.test", "secret": "s"})",
        R"({"cidr": "11.0.0.2", "secret": "s"})",
        R"({"host": "a.test", "protocol": "TLS", "secret": "s"})"}) {
    EXPECT_THAT(
        ErrorOf([&] { PolicyOf(Format(R"({{"allow": [{{"host": "b.test"}}, {}]}})", rule)); }),
        StartsWith("INVALID_ARGUMENT: egress rule allow[1]: "))
        << rule;
  }
}

TEST(MakePolicy, BoundsTheSecretsOfOneHost) {
  Egress many;
  for (int i = 0; i < 9; ++i) {
    *many.add_allow() = FromJson<EgressRule>(Format(R"({{"host": "a.test", "secret": "s{}"}})", i));
  }
  EXPECT_THAT(ErrorOf([&] { egress::MakePolicy(many, "acme", {}); }),
              HasSubstr("at most 8 secrets"));
}

TEST(Shorthand, SpellsEveryKindOfRule) {
  const std::map<std::string, std::string> cases = {
      {"*.a.test", R"({"host": "*.a.test"})"},
      {"GET,HEAD https://a.test:8443/v1/",
       R"({"host": "a.test", "ports": [8443], "methods": ["GET", "HEAD"],
                                               "pathPrefixes": ["/v1/"], "protocol": "HTTP"})"},
      {"wss://a.test/",
       R"({"host": "a.test", "ports": [443], "protocol": "HTTP", "websocket": true})"},
      {"tcp://[2606::1]:22", R"({"host": "2606::1", "ports": [22], "protocol": "TCP"})"},
      {"10.0.0.0/8:5432", R"({"cidr": "10.0.0.0/8", "ports": [5432]})"},
      {"fd00::/8", R"({"cidr": "fd00::/8"})"}};
  for (const auto& [word, json] : cases) {
    EXPECT_EQ(ToJson(egress::ParseShorthand(word)), ToJson(FromJson<EgressRule>(json)));
  }
  for (const char* word : {"ftp://a.test", "tcp://a.test", "a.test:http"}) {
    EXPECT_THAT(ErrorOf([&] { egress::ParseShorthand(word); }), HasSubstr("is not a rule"));
  }
}

TEST(Shorthand, SuggestionAdmitsWhatWasDenied) {
  CheckProperty([] {
    const Destination to{*Host::Parse(*rc::gen::element("a.test", "11.0.0.2", "2606::1")),
                         *rc::gen::element<uint16_t>(22, 80, 443, 8443)};
    const bool raw = *rc::gen::arbitrary<bool>();
    Intent intent{to};
    if (!raw) intent.request = {"POST", "/a/../b", *rc::gen::arbitrary<bool>()};
    Egress suggested;
    *suggested.add_allow() = egress::ParseShorthand(
        Shorthand(to, raw ? EgressRule::TCP : EgressRule::HTTP, !raw && intent.request->websocket));
    const Verdict verdict = Decide(egress::MakePolicy(suggested, "acme", {}), intent);
    RC_ASSERT(verdict.allowed() && (!raw || verdict.protocol == EgressRule::TCP));
  });
}

TEST(TokenBucket, AdmitsABurstAndThenTheRate) {
  TokenBucket bucket;
  const auto taken_at = [&](Duration when) {
    int taken = 0;
    while (bucket.TryTake(10, Time(1h) + when)) ++taken;
    return taken;
  };
  EXPECT_EQ(taken_at(0s), 10);
  EXPECT_EQ(taken_at(300ms), 3);
  EXPECT_EQ(taken_at(1h), 10);
}

}  // namespace
}  // namespace bulkhead::gateway
