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

// Fills in $NAME and ${NAME}, and the forms of that with :-, :+, :?, #, % and /. Its calls throw
// kInvalidArgument, also once they have together done more than any real recipe needs.
class Expander {
 public:
  // Takes the quotes off.
  std::string Word(std::string_view word, const Variables& variables);
  // Leaves them on.
  std::string Document(std::string_view text, const Variables& variables);
  // Whether it is well formed, whatever the variables.
  void Check(std::string_view word);

 private:
  size_t budget_ = 16 << 20;
};

// A word that expands to `text`, but for its variables.
std::string ProtectQuotes(std::string_view text);

}  // namespace bulkhead::recipe
