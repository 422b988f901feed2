#include "base/text/utf8.h"

#include <boost/locale/utf.hpp>

namespace bulkhead {
namespace {

namespace utf = boost::locale::utf;
using Utf8 = utf::utf_traits<char>;

// Takes a character, or what is in the place of one, off the front of `bytes`.
utf::code_point TakeCharacter(std::string_view& bytes) {
  const char* end = bytes.begin();
  const utf::code_point character = Utf8::decode(end, bytes.end());
  // The byte that broke a sequence off is the start of the next.
  if (character == utf::illegal && end - 1 != bytes.begin() && Utf8::is_lead(end[-1])) --end;
  bytes = {end, bytes.end()};
  return character;
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!utf::is_valid_codepoint(TakeCharacter(bytes))) return false;
  }
  return true;
}

std::string ToValidUtf8(std::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const utf::code_point character = TakeCharacter(bytes);
    Utf8::encode(utf::is_valid_codepoint(character) ? character : U'\uFFFD',
                 std::back_inserter(text));
  }
  return text;
}

std::string_view WholeCharacters(std::string_view bytes) {
  for (size_t length = 1; length < Utf8::max_width && length <= bytes.size(); ++length) {
    std::string_view tail = bytes.substr(bytes.size() - length);
    if (TakeCharacter(tail) == utf::incomplete) return bytes.substr(0, bytes.size() - length);
  }
  return bytes;
}

}  // namespace bulkhead
