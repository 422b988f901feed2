#include "cli/arguments.h"

#include <unistd.h>

#include <cmath>

#include "base/error.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "base/text/utf8.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

int AnnouncedInput() {
  if (isatty(STDIN_FILENO)) Remark("reading from the keyboard; end with Ctrl-D");
  return STDIN_FILENO;
}

}  // namespace

std::string TextArgument(std::string_view text) {
  if (!IsUtf8(text)) Fail(Code::kInvalidArgument, "{} is not UTF-8", Quote(text));
  return std::string(text);
}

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
  try {
    return ReadAll(AnnouncedInput(), limit);
  } catch (const Error& error) {
    Fail(error.code(), "standard input: {}", error.what());
  }
}

std::string ReadTextInput(const std::string& name, size_t limit) {
  if (name != "-") return ReadTextFile(name, limit);
  return ReadText(AnnouncedInput(), "standard input", limit);
}

}  // namespace bulkhead
