#include "model/config.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

std::string ConfigError(std::string_view toml, const Environment& environment = {}) {
  return ErrorOf([&] { ParseConfig(toml, "f.toml", environment); });
}

TEST(Config, VariablesOverrideTheFileWhichOverridesTheDefaults) {
  const Config config =
      ParseConfig("\uFEFF# comment\r\n[worker]\r\nmax_jobs = 3\r\nname = 'a'\r\n", "f.toml",
                  {{ConfigVariable("worker.max_jobs"), "5"},
                   {"BULKHEAD_LOG__FORMAT", "json"},
                   {"BULKHEAD_API_KEY", "a client's, not a setting"}});
  EXPECT_EQ(config.worker().max_jobs(), 5);
  EXPECT_EQ(config.worker().name(), "a");
  EXPECT_EQ(config.log().format(), Config::Log::json);
  EXPECT_EQ(config.jobs().retention_hours(), 7 * 24);
}

TEST(Config, NamesTheLineAndWhatItTakes) {
  EXPECT_THAT(ConfigError("\n[wroker]"),
              HasSubstr(R"(f.toml, line 2: unknown key "wroker"; known here: log)"));
  EXPECT_THAT(ConfigError("[pool]\nmin_ready = -1"),
              HasSubstr("line 2: min_ready must be a whole number"));
  EXPECT_THAT(ConfigError("pool.min_ready = 1.5"), HasSubstr("must be a whole number"));
  EXPECT_THAT(ConfigError("log.level = 'loud'"), HasSubstr("one of: debug, info, warning, error"));
  EXPECT_THAT(ConfigError("api.listen = 80"), HasSubstr("a string in quotes"));
  EXPECT_THAT(ConfigError("api = 1"), HasSubstr("must be a table"));
  EXPECT_THAT(ConfigError("\n\n[api"), HasSubstr("f.toml, line 3"));
  EXPECT_THAT(ConfigError("jobs.max_queued = 0"), HasSubstr("at least 1"));
  EXPECT_THAT(ConfigError("", {{"BULKHEAD_POOL__SIZE", "1"}}),
              HasSubstr("BULKHEAD_POOL__SIZE: unknown key"));
}

}  // namespace
}  // namespace bulkhead
