#include "templates/recipe/dockerfile.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {
namespace {

constexpr size_t kMostInstructions = 500;
constexpr size_t kLongestDockerfile = 1_MiB;

struct LogicalLine {
  uint32_t number;
  std::string text;
};

// Directives are the comments of the form "# key=value" with which a file begins.
char EscapeCharacter(const std::vector<std::string_view>& lines) {
  for (const std::string_view line : lines) {
    if (!Trim(line).starts_with('#') || line.find('=') == line.npos) break;
    const auto [key, value] = Cut(Trim(line).substr(1), '=');
    if (EqualsIgnoringCase(Trim(key), "escape") && Trim(value) == "`") return '`';
  }
  return '\\';
}

std::vector<LogicalLine> JoinLines(const std::vector<std::string_view>& lines, char escape) {
  std::vector<LogicalLine> joined;
  bool continued = false;
  for (uint32_t number = 0; std::string_view line : lines) {
    ++number;
    if (Trim(line).empty() || Trim(line).starts_with('#')) continue;
    if (!continued) joined.push_back({number});
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    continued = line.ends_with(escape);
    joined.back().text += line.substr(0, line.size() - continued);
  }
  return joined;
}

// The first word, and what follows it.
std::pair<std::string_view, std::string_view> CutWord(std::string_view text) {
  const size_t end = std::min(text.find_first_of(" \t"), text.size());
  return {text.substr(0, end), Trim(text.substr(end))};
}

// As in Docker, what is not a JSON array of strings is for the shell.
std::optional<std::vector<std::string>> ExecForm(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  using Json = nlohmann::json;
  bool only_strings = true;
  // Nothing else is kept, or each "[" would cost memory.
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    only_strings &= depth == 0 || (event == Json::parse_event_t::value && parsed.is_string());
    return only_strings;
  };
  const Json words = Json::parse(text, keep, /*allow_exceptions=*/false);
  if (!only_strings || !words.is_array()) return std::nullopt;
  return words.get<std::vector<std::string>>();
}

bool HasHereDocument(const std::vector<std::string>& words) {
  return std::ranges::any_of(words, [](std::string_view word) {
    const size_t name = word.find_first_not_of("-'\"", 2);
    return word.starts_with("<<") && name != word.npos &&
           std::isalpha(static_cast<uint8_t>(word[name]));
  });
}

class InstructionParser {
 public:
  InstructionParser(std::string_view text, char escape) : escape_(escape) {
    const auto [keyword, rest] = CutWord(Trim(text));
    keyword_ = ToUpper(keyword);
    rest_ = rest;
  }

  Instruction Parse() {
    Instruction::Kind kind{};
    if (!Instruction::Kind_Parse(keyword_, &kind) || kind == Instruction::KIND_UNSPECIFIED) {
      Fail(Code::kInvalidArgument,
           "{} is not supported; a recipe has FROM, RUN, COPY, ENV, ARG, WORKDIR, USER and CMD",
           Quote(keyword_));
    }
    result_.set_kind(kind);
    result_.set_text(Format("{} {}", keyword_, rest_));
    while (rest_.starts_with("--")) TakeFlag();
    if (rest_.empty()) Refuse("needs an argument");
    const std::vector<std::string> words = ReadArguments(SplitWords(rest_, escape_));
    result_.mutable_words()->Assign(words.begin(), words.end());
    return result_;
  }

 private:
  void TakeFlag() {
    const auto [flag, rest] = CutWord(rest_);
    const auto [name, value] = Cut(flag, '=');
    rest_ = rest;
    if (keyword_ == "COPY" && name == "--chown") return result_.set_user(std::string(value));
    if (keyword_ == "COPY" && name == "--chmod") return result_.set_mode(std::string(value));
    if (keyword_ == "FROM" && name == "--platform") {
      platform_ = value;
      return;
    }
    Refuse(Format("does not support {}", Quote(flag)));
  }

  std::vector<std::string> ReadArguments(std::vector<std::string> words) const {
    std::optional<std::vector<std::string>> exec = ExecForm(rest_);
    switch (result_.kind()) {
      case Instruction::FROM:
        if (words.size() == 3 && EqualsIgnoringCase(words[1], "AS")) words.resize(1);
        if (words.size() != 1) Refuse("takes one word");
        if (platform_) words.push_back(*platform_);
        return words;
      case Instruction::USER:
        if (words.size() != 1) Refuse("takes one word");
        return words;
      case Instruction::WORKDIR:
        return {Join(words, " ")};
      case Instruction::ENV:
        return ReadAssignments(words);
      case Instruction::ARG:
        return words;
      case Instruction::COPY:
        if (!exec && HasHereDocument(words)) Refuse("does not support here-documents");
        if (exec) words = *exec;
        if (exec) std::ranges::transform(words, words.begin(), ProtectQuotes);
        if (words.size() < 2) Refuse("needs a source and a destination");
        return words;
      default:
        if (!exec && HasHereDocument(words))
          Refuse("does not support here-documents; COPY a script");
        if (exec && exec->empty() && keyword_ == "RUN") Refuse("needs a command");
        return exec.value_or(std::vector<std::string>{"/bin/sh", "-c", std::string(rest_)});
    }
  }

  std::vector<std::string> ReadAssignments(const std::vector<std::string>& words) const {
    if (words[0].find('=') == std::string::npos) {  // The older form: ENV NAME the value.
      if (words.size() == 1) Refuse("needs NAME=VALUE");
      const std::string_view value = CutWord(rest_).second;
      return {words[0],
              escape_ == '\\' ? std::string(value) : Join(SplitWords(value, escape_), " ")};
    }
    std::vector<std::string> pairs;
    for (const std::string& word : words) {
      const auto [name, value] = Cut(word, '=');
      if (name.empty() || name == word) Refuse(Format("needs NAME=VALUE, not {}", Quote(word)));
      pairs.insert(pairs.end(), {std::string(name), std::string(value)});
    }
    return pairs;
  }

  [[noreturn]] void Refuse(std::string_view why) const {
    Fail(Code::kInvalidArgument, "{} {}", keyword_, why);
  }

  char escape_;
  std::string keyword_;
  std::string_view rest_;
  std::optional<std::string> platform_;
  Instruction result_;
};

void CheckInstruction(const Instruction& instruction, bool after_from) {
  const Instruction::Kind kind = instruction.kind();
  if (kind == Instruction::FROM && after_from) {
    Fail(Code::kInvalidArgument, "a recipe has one FROM; build the other stage as a template");
  }
  if (kind != Instruction::FROM && kind != Instruction::ARG && !after_from)
    Fail(Code::kInvalidArgument, "only ARG may come before FROM");
  if (kind == Instruction::RUN || kind == Instruction::CMD) return;
  for (const std::string& word : instruction.words()) Expand(word, {});  // Finds open quotes.
}

}  // namespace

std::vector<Instruction> ParseDockerfile(std::string_view text) {
  if (text.size() > kLongestDockerfile)
    Fail(Code::kInvalidArgument, "the Dockerfile is over 1 MiB");
  const std::string unix_text = ReplaceAll(AsUnixText(text), "\r", "\n");
  const std::vector<std::string_view> lines = Split(unix_text, '\n');
  const char escape = EscapeCharacter(lines);
  std::vector<Instruction> instructions;
  bool after_from = false;
  for (const LogicalLine& line : JoinLines(lines, escape)) {
    try {
      if (line.text.find('\0') != std::string::npos)
        Fail(Code::kInvalidArgument, "it holds a NUL character");
      if (instructions.size() == kMostInstructions)
        Fail(Code::kInvalidArgument, "a recipe has at most {} instructions", kMostInstructions);
      Instruction& instruction =
          instructions.emplace_back(InstructionParser(line.text, escape).Parse());
      instruction.set_line(line.number);
      CheckInstruction(instruction, after_from);
      after_from |= instruction.kind() == Instruction::FROM;
    } catch (const Error& error) {
      Fail(Code::kInvalidArgument, "Dockerfile line {}: {}", line.number, error.what());
    }
  }
  if (!after_from)
    Fail(Code::kInvalidArgument, "the Dockerfile has no FROM; begin with `FROM base`");
  return instructions;
}

std::string Whereabouts(const Instruction& instruction) {
  return instruction.line() > 0 ? Format("Dockerfile line {}", instruction.line())
                                : Quote(instruction.text());
}

}  // namespace bulkhead::recipe
