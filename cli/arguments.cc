#include "cli/arguments.h"

#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/io/files.h"
#include "base/text.h"
#include "base/utf8.h"
#include "cli/terminal.h"

namespace bulkhead {

void SetPairs(std::string_view option, const std::vector<std::string>& pairs,
              google::protobuf::Map<std::string, std::string>& map) {
  for (const std::string& pair : pairs) {
    const auto [name, value] = Cut(pair, '=');
    if (name == pair)
      Fail(Code::kInvalidArgument, "{} takes NAME=VALUE, not {}", option, Quote(pair));
    if (!IsUtf8(pair)) Fail(Code::kInvalidArgument, "{} {} is not UTF-8", option, Quote(name));
    map[std::string(name)] = value;
  }
}

uint32_t ToMilliseconds(std::string_view option, double seconds) {
  if (!(seconds >= 0 && seconds < 4e6))
    Fail(Code::kInvalidArgument, "{} takes seconds, up to 46 days, not {}", option, seconds);
  return static_cast<uint32_t>(std::ceil(seconds * 1000));
}

uint32_t TimeoutMilliseconds(double seconds) {
  if (seconds <= 0) Fail(Code::kInvalidArgument, "--timeout takes seconds above 0");
  return ToMilliseconds("--timeout", seconds);
}

std::string ReadInput(const std::string& name, size_t limit) {
  if (name != "-") return ReadFile(name, limit);
  if (isatty(STDIN_FILENO)) Remark("reading from the keyboard; end with Ctrl-D");
  try {
    return ReadAll(STDIN_FILENO, limit);
  } catch (const Error& error) {
    Fail(error.code(), "standard input: {}", error.what());
  }
}

}  // namespace bulkhead
