#include "base/text/text_file.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\uFEFF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// A NUL is valid UTF-8, but it is also every other byte of UTF-16 that has no mark.
bool IsText(std::string_view bytes) { return IsUtf8(bytes) && bytes.find('\0') == bytes.npos; }

}  // namespace

std::string ReadTextFile(const Path& path, size_t limit) {
  return ReadText(OpenFile(path, O_RDONLY).get(), Quote(path.native()), limit);
}

std::string ReadText(int fd, std::string_view name, size_t limit) {
  std::string bytes;
  try {
    bytes = ReadAll(fd, limit);
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", name, error.what());
  }
  if (IsText(bytes)) return std::string(WithoutByteOrderMark(bytes));
  const auto lines = Split(bytes, '\n');
  Fail(Code::kInvalidArgument, "{}, line {}: this is not text in UTF-8; save it in that encoding",
       name, std::ranges::find_if_not(lines, IsText) - lines.begin() + 1);
}

std::string AsUnixText(std::string_view text) {
  return ReplaceAll(WithoutByteOrderMark(text), "\r\n", "\n");
}

}  // namespace bulkhead
