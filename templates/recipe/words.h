// Quotes, escapes and variables in a Dockerfile's words.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::recipe {

using Variables = std::map<std::string, std::string>;

// At white space outside quotes. The words keep their quotes, and their escapes are backslashes.
std::vector<std::string> SplitWords(std::string_view text, char escape = '\\');
// Takes the quotes off, and fills in $NAME, ${NAME}, ${NAME:-otherwise} and ${NAME:+if set}.
// Throws kInvalidArgument.
std::string Expand(std::string_view word, const Variables& variables);
// A word that expands to `text`, but for its variables.
std::string ProtectQuotes(std::string_view text);

}  // namespace bulkhead::recipe
