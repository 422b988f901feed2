#include "model/usage.h"

#include "base/messages.h"
#include "model/roles.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(UsageMeter, SplitsTimeAtMidnightAndReportsUntilItIsStored) {
  const Tenant tenant("a");
  const WallTime midnight = ParseDay("2027-01-01");
  const Resources small{.vcpus = 1, .memory_mib = 512};
  const Resources large{.vcpus = 4, .memory_mib = 2048};
  UsageMeter meter;
  meter.NoteChange(tenant, {}, small, midnight - 10s);
  meter.NoteChange(tenant, {}, {.buffer_mib = 5}, midnight);
  meter.NoteChange(tenant, small, large, midnight + 2s);
  meter.NoteChange(tenant, large, {}, midnight + 5s);

  const auto readings = meter.Unstored(midnight + 1h);
  ASSERT_EQ(readings.size(), 2);
  EXPECT_EQ(ToString(readings[0].day), "2026-12-31");
  EXPECT_EQ(readings[0].total.memory_gib_seconds(), 5);
  EXPECT_EQ(readings[1].total.sandbox_seconds(), 5);
  EXPECT_EQ(readings[1].total.vcpu_seconds(), 14);
  meter.MarkStored(readings[1]);
  EXPECT_EQ(meter.Unstored(midnight + 100h).size(), 1);
}

TEST(UsageCsv, KeepsNamesThatLookLikeSomethingElseAsText) {
  for (const auto& [name, cell] : {std::pair{"acme", "acme"},
                                   {"-a1", "'-a1"},
                                   {"007", "'007"},
                                   {"1e5", "'1e5"},
                                   {"TRUE", "'TRUE"},
                                   {"mar-1", "'mar-1"},
                                   {"marketing", "marketing"}}) {
    UsageReport report;
    report.add_days()->set_tenant(name);
    EXPECT_THAT(ToCsv(report), HasSubstr(Format("\r\n,{},0,", cell)));
  }
}

TEST(ParseDay, TakesOnlyOneSpellingOfARealDay) {
  for (const char* text :
       {"2026-02-30", "2026-1-1", "01/02/2026", "", "2026-01-01T00", "2026-257-01"})
    EXPECT_THAT(ErrorOf([&] { ParseDay(text); }), HasSubstr("is not a day")) << text;
}

TEST(Roles, AKeyOfTheFirstReleaseKeepsItsRights) {
  EXPECT_EQ(RoleOf(FromJson<ApiKey>("{}")), Role::kRunner);
  EXPECT_EQ(RoleOf(FromJson<ApiKey>(R"({"admin": true})")), Role::kAdmin);
  for (const char* key : {R"({"role": "Owner"})", R"({"role": "viewer", "admin": true})"})
    EXPECT_THAT(ErrorOf([&] { RoleOf(FromJson<ApiKey>(key)); }), StartsWith("INVALID_ARGUMENT"));
}

}  // namespace

}  // namespace bulkhead
