#include "base/utf8.h"

#include <iconv.h>

#include "base/defer.h"
#include "base/error.h"

namespace bulkhead {
namespace {

struct Utf8Sequence {
  enum Kind { kWhole, kCutShort, kInvalid } kind;
  size_t length;
};

// The sequence at the front of `bytes`, by table 3-7 of the Unicode standard.
Utf8Sequence FirstSequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {Utf8Sequence::kWhole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {Utf8Sequence::kInvalid, 1};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) return {Utf8Sequence::kCutShort, i};
    const auto next = static_cast<unsigned char>(bytes[i]);
    if (next < low || next > high) return {Utf8Sequence::kInvalid, i};
  }
  return {Utf8Sequence::kWhole, length};
}

std::string FromUtf16(std::string input) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  Checked(reinterpret_cast<intptr_t>(converter), "convert from UTF-16");
  const Defer close([&] { iconv_close(converter); });
  std::string output(input.size() * 2, '\0');
  char* in = input.data();
  char* out = output.data();
  size_t in_left = input.size();
  size_t out_left = output.size();
  if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    Fail(Code::kInvalidArgument, "the text is marked as UTF-16 but is not; save it as UTF-8");
  }
  output.resize(output.size() - out_left);
  return output;
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Utf8Sequence sequence = FirstSequence(bytes);
    if (sequence.kind != Utf8Sequence::kWhole) return false;
    bytes.remove_prefix(sequence.length);
  }
  return true;
}

std::string ToValidUtf8(std::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const Utf8Sequence sequence = FirstSequence(bytes);
    text += sequence.kind == Utf8Sequence::kWhole ? bytes.substr(0, sequence.length) : "\uFFFD";
    bytes.remove_prefix(sequence.length);
  }
  return text;
}

std::string_view WholeCharacters(std::string_view bytes) {
  for (size_t tail = 1; tail <= 3 && tail <= bytes.size(); ++tail) {
    const size_t start = bytes.size() - tail;
    if (FirstSequence(bytes.substr(start)).kind == Utf8Sequence::kCutShort) {
      return bytes.substr(0, start);
    }
  }
  return bytes;
}

std::string DecodeTextFile(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return FromUtf16(std::string(bytes));
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return std::string(bytes);
}

}  // namespace bulkhead
