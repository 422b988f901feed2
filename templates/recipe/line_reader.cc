#include "templates/recipe/line_reader.h"

#include <cctype>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::recipe {

// Directives are the comments of the form "# key=value" with which a file begins.
LineReader::LineReader(std::string_view text) : rest_(text) {
  for (; !text.empty(); text = Cut(text, '\n').second) {
    const std::string_view line = Trim(Cut(text, '\n').first);
    if (!line.starts_with('#') || line.find('=') == line.npos) break;
    const auto [key, value] = Cut(line.substr(1), '=');
    if (EqualsIgnoringCase(Trim(key), "escape") && Trim(value) == "`") escape_ = '`';
  }
}

std::optional<LineReader::Line> LineReader::Next() {
  std::optional<Line> joined;
  for (bool continued = true; continued && !rest_.empty();) {
    std::string_view line = TakeLine();
    if (Trim(line).empty() || Trim(line).starts_with('#')) continue;
    if (!joined) joined = {number_};
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    continued = line.ends_with(escape_);
    joined->text += line.substr(0, line.size() - continued);
  }
  return joined;
}

LineReader::Documents LineReader::ReadDocuments(const std::vector<std::string>& words) {
  Documents documents;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t arrows = words[i].find_first_not_of("0123456789");
    if (arrows == std::string::npos || words[i].compare(arrows, 2, "<<") != 0) continue;
    std::string marker = words[i].substr(arrows + 2);
    // With a space after them, the arrows may be a shift.
    const bool apart = (marker.empty() || marker == "-") && i + 1 < words.size();
    if (apart) marker += words[i + 1];
    ReadDocument(marker, /*optional=*/apart, documents);
  }
  return documents;
}

std::string_view LineReader::TakeLine() {
  ++number_;
  const auto [line, rest] = Cut(rest_, '\n');
  rest_ = rest;
  return line;
}

void LineReader::ReadDocument(std::string_view marker, bool optional, Documents& documents) {
  const bool strips_tabs = marker.starts_with('-');
  marker = marker.substr(strips_tabs, marker.find_first_of("<>;|&)") - strips_tabs);
  std::string name(marker);
  std::erase_if(name, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  if (name.empty() || std::isdigit(static_cast<uint8_t>(name[0])) || name[0] == '$') return;
  if (++documents_ > 500) Fail(Code::kInvalidArgument, "a recipe has at most 500 here-documents");

  LineReader ahead = *this;
  std::string text;
  std::string as_written;
  while (!ahead.rest_.empty()) {
    std::string_view line = ahead.TakeLine();
    as_written += Format("\n{}", line);
    if (strips_tabs) line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
    if (line != name) {
      text += Format("{}\n", line);
      continue;
    }
    Instruction::HereDocument& document = documents.each.emplace_back();
    document.set_name(name);
    document.set_text(text);
    document.set_expands(name == marker);
    documents.as_written += as_written;
    *this = ahead;
    return;
  }
  if (optional) return;
  rest_ = {};
  Fail(Code::kInvalidArgument, "no line ends the here-document {}", Quote(name));
}

}  // namespace bulkhead::recipe
