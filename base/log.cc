#include "base/log.h"

#include <array>
#include <cstdio>
#include <ctime>

#include "base/clock.h"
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

void AppendField(std::string& line, std::string_view name, std::string_view value) {
  const std::string quoted = JsonQuote(value);
  if (log_settings.json) {
    line += Format("{}\"{}\":{}", line.empty() ? "{" : ",", name, quoted);
    return;
  }
  const bool plain = !value.empty() && quoted.size() == value.size() + 2 &&
                     value.find_first_of(" =") == std::string_view::npos;
  line += Format("{}{}={}", line.empty() ? "" : " ", name, plain ? value : quoted);
}

}  // namespace

void ConfigureLog(LogSettings settings) { log_settings = std::move(settings); }

void Log(LogLevel level, std::string_view message, LogFields fields) {
  constexpr std::array kLevelNames = {"debug", "info", "warning", "error"};
  if (level < log_settings.level) return;
  std::string line;
  AppendField(line, "time", LogTime());
  AppendField(line, "level", kLevelNames.at(static_cast<size_t>(level)));
  if (!log_settings.role.empty()) AppendField(line, "role", log_settings.role);
  AppendField(line, "message", message);
  for (const LogField& field : fields) AppendField(line, field.name, field.value);
  line += log_settings.json ? "}\n" : "\n";
  // One write, so that the lines of processes that share a terminal do not mix.
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace bulkhead
