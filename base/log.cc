#include "base/log.h"

#include <array>
#include <cstdio>
#include <ctime>
#include <vector>

#include "base/clock.h"
#include "base/json/writer.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

LogSettings log_settings;

std::string LogTime() {
  const WallTime now = WallNow();
  const time_t seconds = std::chrono::system_clock::to_time_t(now);
  tm parts{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &parts));
  return Format("{}.{:03}Z", text.data(), now.time_since_epoch() % 1s / 1ms);
}

std::string JsonLine(const std::vector<LogField>& fields) {
  JsonValue line;
  for (const auto& [name, value] : fields) line[std::string(name)] = value;
  return WriteJson(line);
}

std::string LogfmtLine(const std::vector<LogField>& fields) {
  std::string line;
  for (const auto& [name, value] : fields) {
    const std::string quoted = JsonQuote(value);
    const bool plain = !value.empty() && quoted.size() == value.size() + 2 &&
                       value.find_first_of(" =") == std::string::npos;
    line += Format("{}{}={}", line.empty() ? "" : " ", name, plain ? value : quoted);
  }
  return line;
}

}  // namespace

void ConfigureLog(LogSettings settings) { log_settings = std::move(settings); }

void Log(LogLevel level, std::string_view message, LogFields fields) {
  constexpr std::array kLevelNames = {"debug", "info", "warning", "error"};
  if (level < log_settings.level) return;
  std::vector<LogField> all = {{"time", LogTime()},
                               {"level", kLevelNames.at(static_cast<size_t>(level))}};
  if (!log_settings.role.empty()) all.emplace_back("role", log_settings.role);
  all.emplace_back("message", message);
  all.insert(all.end(), fields);
  const std::string line = (log_settings.json ? JsonLine(all) : LogfmtLine(all)) + '\n';
  // One write, so that the lines of processes that share a terminal do not mix.
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace bulkhead
