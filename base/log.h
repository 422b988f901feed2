// Structured logs on standard error, a line per event. The message is a constant and everything
// that varies is a quoted field, so nobody's text can forge a line.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/text/format.h"

namespace bulkhead {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

struct LogField {
  template <class T>
  LogField(std::string_view field_name, const T& field_value)
      : name(field_name), value(Format("{}", field_value)) {}

  std::string_view name;
  std::string value;
};
using LogFields = std::initializer_list<LogField>;

struct LogSettings {
  std::string role;
  LogLevel level = LogLevel::kInfo;
  bool json = false;  // Otherwise logfmt.
};
void ConfigureLog(LogSettings settings);

void Log(LogLevel level, std::string_view message, LogFields fields = {});

inline void LogDebug(std::string_view message, LogFields fields = {}) {
  Log(LogLevel::kDebug, message, fields);
}
inline void LogInfo(std::string_view message, LogFields fields = {}) {
  Log(LogLevel::kInfo, message, fields);
}
inline void LogWarning(std::string_view message, LogFields fields = {}) {
  Log(LogLevel::kWarning, message, fields);
}
inline void LogError(std::string_view message, LogFields fields = {}) {
  Log(LogLevel::kError, message, fields);
}

}  // namespace bulkhead
