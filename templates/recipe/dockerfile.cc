#include "templates/recipe/dockerfile.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "templates/recipe/line_reader.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {
namespace {

constexpr size_t kMostInstructions = 500;
constexpr size_t kLongestDockerfile = 1_MiB;

constexpr size_t kMostComplaints = 10;

// By instruction.
const std::map<std::string, std::set<std::string>> kFlags = {
    {"ADD", {"checksum", "chmod", "chown", "exclude", "keep-git-dir", "link", "unpack"}},
    {"COPY", {"chmod", "chown", "exclude", "from", "link", "parents"}},
    {"FROM", {"platform"}},
    {"HEALTHCHECK", {"interval", "retries", "start-interval", "start-period", "timeout"}},
    {"RUN", {"mount", "network", "security"}}};

// The first word, which may have spaces in quotes, and what follows it.
std::pair<std::string_view, std::string_view> CutWord(std::string_view text) {
  size_t end = 0;
  for (char quote = '\0'; end < text.size(); ++end) {
    const char c = text[end];
    if (!quote && (c == ' ' || c == '\t')) break;
    if (c == quote || (!quote && (c == '"' || c == '\''))) quote = quote ? '\0' : c;
  }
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

class InstructionParser {
 public:
  InstructionParser(std::string_view text, LineReader& lines) : lines_(lines), rest_(Trim(text)) {}

  Instruction Parse() {
    TakeKeyword();
    result_.set_text(Format("{} {}", keyword_, rest_));
    result_.set_on_build(keyword_ == "ONBUILD");
    if (result_.on_build()) TakeKeyword();
    Instruction::Kind kind{};
    if (!Instruction::Kind_Parse(keyword_, &kind) || kind == Instruction::KIND_UNSPECIFIED ||
        (result_.on_build() && kind == Instruction::FROM))
      Fail(Code::kInvalidArgument, "{} is not an instruction", Quote(keyword_));
    result_.set_kind(kind);

    std::vector<std::string_view> flags;
    for (; rest_.starts_with("--"); rest_ = CutWord(rest_).second)
      flags.push_back(CutWord(rest_).first);
    if (rest_.empty()) Refuse("needs an argument");
    const std::vector<std::string> words = ReadArguments(SplitWords(rest_, lines_.escape()));
    result_.mutable_words()->Assign(words.begin(), words.end());
    for (const std::string_view flag : flags) TakeFlag(flag);
    return result_;
  }

 private:
  void TakeKeyword() {
    keyword_ = ToUpper(CutWord(rest_).first);
    rest_ = CutWord(rest_).second;
  }

  void TakeFlag(std::string_view flag) {
    const std::string name(Cut(flag.substr(2), '=').first);
    const std::string value(flag.find('=') == flag.npos ? "true" : Cut(flag, '=').second);
    if (!kFlags.contains(keyword_) || !kFlags.at(keyword_).contains(name))
      Refuse(Format("does not take {}", Quote(flag)));
    Expander().Check(value);
    if (name == "chown") return result_.set_user(value);
    if (name == "chmod") return result_.set_mode(value);
    if (name == "platform") return result_.add_words(value);
    Instruction::Flag& added = *result_.add_flags();
    added.set_name(name);
    added.set_value(value);
  }

  std::vector<std::string> ReadArguments(const std::vector<std::string>& words) {
    const std::optional<std::vector<std::string>> exec = ExecForm(rest_);
    switch (result_.kind()) {
      case Instruction::RUN:
        if (exec && exec->empty()) Refuse("needs a command");
        result_.set_for_shell(!exec);
        return exec ? *exec : std::vector{ReadScript(words)};
      case Instruction::CMD:
      case Instruction::ENTRYPOINT:
        result_.set_for_shell(!exec);
        return exec.value_or(std::vector{std::string(rest_)});
      case Instruction::SHELL:
        if (!exec || exec->empty()) Refuse(R"(takes an array, such as ["/bin/bash", "-c"])");
        return *exec;
      case Instruction::HEALTHCHECK:
      case Instruction::MAINTAINER:
      case Instruction::STOPSIGNAL:
        return {};
      default:
        std::vector<std::string> arguments = ReadWords(words, exec);
        for (const std::string& word : arguments) Expander().Check(word);
        return arguments;
    }
  }

  std::vector<std::string> ReadWords(std::vector<std::string> words,
                                     const std::optional<std::vector<std::string>>& exec) {
    switch (result_.kind()) {
      case Instruction::FROM:
        if (words.size() == 3 && EqualsIgnoringCase(words[1], "AS")) {
          result_.set_stage(ToLower(words[2]));
          words.resize(1);
        }
        [[fallthrough]];
      case Instruction::USER:
        if (words.size() != 1) Refuse("takes one word");
        return words;
      case Instruction::WORKDIR:
        return {Join(words, " ")};
      case Instruction::ENV:
      case Instruction::LABEL:
        return ReadAssignments(words);
      case Instruction::ADD:
      case Instruction::COPY:
        if (!exec) KeepDocuments(lines_.ReadDocuments(words).each);
        if (exec.value_or(words).size() < 2) Refuse("needs a source and a destination");
        [[fallthrough]];
      case Instruction::VOLUME:
        if (exec) words = *exec;
        if (exec) std::ranges::transform(words, words.begin(), ProtectQuotes);
        return words;
      default:
        return words;
    }
  }

  std::string ReadScript(const std::vector<std::string>& words) {
    const LineReader::Documents documents = lines_.ReadDocuments(words);
    const bool is_all = documents.each.size() == 1 && rest_.starts_with("<<") &&
                        words.size() == (words[0] == "<<" || words[0] == "<<-" ? 2 : 1);
    if (!is_all) return std::string(rest_) + documents.as_written;
    if (!documents.each[0].text().starts_with("#!")) return documents.each[0].text();
    KeepDocuments(documents.each);
    return kScriptPlace;
  }

  void KeepDocuments(const std::vector<Instruction::HereDocument>& documents) {
    result_.mutable_documents()->Assign(documents.begin(), documents.end());
  }

  std::vector<std::string> ReadAssignments(const std::vector<std::string>& words) const {
    if (words[0].find('=') == std::string::npos) {  // The older form: ENV NAME the value.
      if (words.size() == 1) Refuse("needs NAME=VALUE");
      const std::string_view value = CutWord(rest_).second;
      const char escape = lines_.escape();
      return {words[0], escape == '\\' ? std::string(value) : Join(SplitWords(value, escape), " ")};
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

  LineReader& lines_;
  std::string keyword_;
  std::string_view rest_;
  Instruction result_;
};

}  // namespace

std::vector<Instruction> ParseDockerfile(std::string_view text) {
  if (text.size() > kLongestDockerfile)
    Fail(Code::kInvalidArgument, "the Dockerfile is over 1 MiB");
  const std::string unix_text = ReplaceAll(AsUnixText(text), "\r", "\n");
  if (const size_t nul = unix_text.find('\0'); nul != std::string::npos) {
    Fail(Code::kInvalidArgument, "Dockerfile line {}: it holds a NUL character",
         1 + std::ranges::count(unix_text.substr(0, nul), '\n'));
  }
  LineReader lines(unix_text);
  std::vector<Instruction> instructions;
  std::vector<std::string> complaints;
  bool after_from = false;
  for (std::optional<LineReader::Line> line;
       complaints.size() < kMostComplaints && (line = lines.Next());) {
    if (instructions.size() == kMostInstructions)
      Fail(Code::kInvalidArgument, "a recipe has at most {} instructions", kMostInstructions);
    after_from |= EqualsIgnoringCase(CutWord(Trim(line->text)).first, "FROM");
    try {
      Instruction& instruction =
          instructions.emplace_back(InstructionParser(line->text, lines).Parse());
      instruction.set_line(line->number);
      if (instruction.kind() != Instruction::ARG && !after_from)
        Fail(Code::kInvalidArgument, "only ARG may come before FROM");
    } catch (const Error& error) {
      complaints.push_back(Format("Dockerfile line {}: {}", line->number, error.what()));
    }
  }
  if (!complaints.empty()) throw Error(Code::kInvalidArgument, Join(complaints, "\n"));
  if (!after_from)
    Fail(Code::kInvalidArgument, "the Dockerfile has no FROM; begin with `FROM base`");
  return instructions;
}

std::optional<std::string> FlagOf(const Instruction& instruction, std::string_view name) {
  std::optional<std::string> value;
  for (const Instruction::Flag& flag : instruction.flags()) {
    if (flag.name() == name) value = flag.value();
  }
  return value;
}

std::string LocationOf(const Instruction& instruction) {
  return instruction.line() > 0 ? Format("Dockerfile line {}", instruction.line())
                                : Quote(instruction.text());
}

}  // namespace bulkhead::recipe
