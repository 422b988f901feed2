#include "templates/recipe/words.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::recipe {
namespace {

class WordReader {
 public:
  // Without variables, it only checks.
  WordReader(std::string_view word, const Variables* variables, size_t& budget, bool has_quotes)
      : word_(word), rest_(word), variables_(variables), budget_(budget), has_quotes_(has_quotes) {}

  // Up to one of these characters, which it leaves, or to the end if there are none.
  std::string Until(std::string_view closing) {
    if (++depth_ > 64) Refuse("is nested too deeply");
    std::string text;
    while (rest_.empty() ? !closing.empty() : closing.find(rest_[0]) == closing.npos) {
      if (rest_.empty()) Refuse(Format("lacks a closing {}", closing.back()));
      const char c = Take();
      const bool in_quotes = closing == "\"";
      if (c == '$') {
        text += Variable();
      } else if (c == '\\' && !rest_.empty()) {
        const bool escapes = !in_quotes || std::string_view("\"$\\").find(rest_[0]) != rest_.npos;
        text += escapes ? Take() : c;
      } else if (c == '"' && has_quotes_) {
        text += Through("\"");
      } else if (c == '\'' && has_quotes_ && !in_quotes) {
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
  std::string Through(std::string_view closing) {
    std::string text = Until(closing);
    Take();
    return text;
  }

  std::string Variable() {
    const bool braced = Skip("{");
    std::string name;
    while (!rest_.empty() && (std::isalnum(static_cast<uint8_t>(rest_[0])) || rest_[0] == '_'))
      name += Take();
    if (name.empty() && !braced) return "$";
    const bool exists = variables_ && variables_->contains(name);
    std::string value = exists ? variables_->at(name) : "";
    Spend(value.size());
    if (!braced || Skip("}")) return value;
    if (Skip("#")) return Trimmed(value, /*at_end=*/false, /*longest=*/Skip("#"));
    if (Skip("%")) return Trimmed(value, /*at_end=*/true, /*longest=*/Skip("%"));
    if (Skip("/")) return Replaced(value, /*everywhere=*/Skip("/"));

    const bool is_set = Skip(":") ? !value.empty() : exists;
    const char operation = rest_.empty() ? '}' : Take();
    if (std::string_view("-+?").find(operation) == rest_.npos)
      Refuse("has a ${NAME...} that is none of those with :-, :+, :?, #, % or /");
    const std::string other = Through("}");
    if (operation == '?' && !is_set && variables_)
      Fail(Code::kInvalidArgument, "{} is not set: {}", name, Quote(other));
    if (operation == '+') return is_set ? other : "";
    return is_set ? value : other;
  }

  std::string Trimmed(const std::string& value, bool at_end, bool longest) {
    const std::string pattern = Through("}");
    for (size_t i = 0; i <= value.size(); ++i) {
      const size_t length = longest ? value.size() - i : i;
      const size_t start = at_end ? value.size() - length : 0;
      if (Matches(pattern, value.substr(start, length)))
        return std::string(value).erase(start, length);
    }
    return value;
  }

  std::string Replaced(std::string value, bool everywhere) {
    const std::string pattern = Until("/}");
    Skip("/");
    const std::string replacement = Through("}");
    const size_t longest = pattern.find('*') == pattern.npos ? pattern.size() : SIZE_MAX;
    for (size_t start = 0; start < value.size();) {
      size_t length = std::min(longest, value.size() - start);
      while (length > 0 && !Matches(pattern, value.substr(start, length))) --length;
      if (length == 0) {
        ++start;
        continue;
      }
      Spend(value.size() + replacement.size());
      value.replace(start, length, replacement);
      start = everywhere ? start + replacement.size() : value.size();
    }
    return value;
  }

  bool Matches(const std::string& pattern, const std::string& text) {
    Spend(pattern.size() + text.size() + 16);
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  }

  void Spend(size_t bytes) {
    if (bytes > budget_) Refuse("expands too far");
    budget_ -= bytes;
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
  const Variables* variables_;
  size_t& budget_;
  bool has_quotes_;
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

std::string Expander::Word(std::string_view word, const Variables& variables) {
  std::string text = WordReader(word, &variables, budget_, /*has_quotes=*/true).Until("");
  if (text.size() > 100'000) Fail(Code::kInvalidArgument, "{} expands too far", Quote(word));
  return text;
}

std::string Expander::Document(std::string_view text, const Variables& variables) {
  return WordReader(text, &variables, budget_, /*has_quotes=*/false).Until("");
}

void Expander::Check(std::string_view word) {
  WordReader(word, nullptr, budget_, /*has_quotes=*/true).Until("");
}

std::string ProtectQuotes(std::string_view text) {
  return Format("\"{}\"", ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\""));
}

}  // namespace bulkhead::recipe
