#include "templates/recipe/words.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::recipe {
namespace {

class Expander {
 public:
  Expander(std::string_view word, const Variables& variables)
      : word_(word), rest_(word), variables_(variables) {}

  // To the closing character, which it takes, or to the end if that is NUL.
  std::string Until(char closing) {
    if (++depth_ > 64) Refuse("is nested too deeply");
    std::string text;
    while (closing == '\0' ? !rest_.empty() : !Skip({&closing, 1})) {
      if (rest_.empty()) Refuse(Format("lacks a closing {}", closing));
      const char c = Take();
      const bool in_quotes = closing == '"';
      if (c == '$') {
        text += Variable();
      } else if (c == '\\' && !rest_.empty()) {
        const bool escapes = !in_quotes || std::string_view("\"$\\").find(rest_[0]) != rest_.npos;
        text += escapes ? Take() : c;
      } else if (c == '"') {
        text += Until('"');
      } else if (c == '\'' && !in_quotes) {
        if (rest_.find('\'') == rest_.npos) Refuse("lacks a closing '");
        text += Cut(rest_, '\'').first;
        rest_ = Cut(rest_, '\'').second;
      } else {
        text += c;
      }
    }
    --depth_;
    return text;
  }

 private:
  std::string Variable() {
    const bool braced = Skip("{");
    std::string name;
    while (!rest_.empty() && (std::isalnum(static_cast<uint8_t>(rest_[0])) || rest_[0] == '_'))
      name += Take();
    if (name.empty() && !braced) return "$";
    const auto found = variables_.find(name);
    std::string value = found == variables_.end() ? "" : found->second;
    if (!braced || Skip("}")) return value;
    const bool is_set = Skip(":") ? !value.empty() : found != variables_.end();
    const bool fallback = Skip("-");
    if (!fallback && !Skip("+")) Refuse("may use ${NAME}, ${NAME:-WORD} and ${NAME:+WORD} only");
    const std::string other = Until('}');
    if (fallback) return is_set ? value : other;
    return is_set ? other : "";
  }

  char Take() { return std::exchange(rest_, rest_.substr(1))[0]; }
  bool Skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  [[noreturn]] void Refuse(std::string_view why) const {
    Fail(Code::kInvalidArgument, "{} {}", Quote(word_), why);
  }

  std::string_view word_;
  std::string_view rest_;
  const Variables& variables_;
  int depth_ = 0;
};

}  // namespace

std::vector<std::string> SplitWords(std::string_view text, char escape) {
  std::vector<std::string> words(1);
  char quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    std::string& word = words.back();
    if (quote != '\'' && c == escape && i + 1 < text.size()) {
      word += {'\\', text[++i]};
    } else if (quote != '\'' && c == '\\') {
      word += "\\\\";
    } else if (!quote && (c == ' ' || c == '\t')) {
      if (!word.empty()) words.emplace_back();
    } else {
      if (c == quote || (!quote && (c == '"' || c == '\''))) quote = quote ? '\0' : c;
      word += c;
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string Expand(std::string_view word, const Variables& variables) {
  std::string text = Expander(word, variables).Until('\0');
  if (text.size() > 100'000) Fail(Code::kInvalidArgument, "{} expands too far", Quote(word));
  return text;
}

std::string ProtectQuotes(std::string_view text) {
  return Format("\"{}\"", ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\""));
}

}  // namespace bulkhead::recipe
