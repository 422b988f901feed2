#include "api/mcp/transcript.h"

#include <utility>

#include "base/text/base64.h"
#include "base/text/format.h"
#include "base/text/utf8.h"

namespace bulkhead::mcp {
namespace {

constexpr size_t kMostImages = 8;
constexpr size_t kMostImageBytes = 8_MiB;

// Colours and cursor movements mean nothing to a model.
std::string WithoutEscapes(std::string_view text) {
  std::string plain;
  for (size_t at; (at = text.find("\x1b[")) != text.npos;) {
    plain += text.substr(0, at);
    const size_t last = text.find_first_not_of("0123456789;?", at + 2);
    const bool ends_with_letter = last != text.npos && text[last] >= '@' && text[last] <= '~';
    text.remove_prefix(ends_with_letter ? last + 1 : at + 2);
  }
  return plain.append(text);
}

}  // namespace

std::string_view ImageTypeOf(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n")) return "image/png";
  if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  if (bytes.starts_with("RIFF") && bytes.size() > 12 && bytes.substr(8, 4) == "WEBP")
    return "image/webp";
  return {};
}

void Excerpt::Append(std::string_view text) {
  total_ += text.size();
  const std::string_view fitting = text.substr(0, half_ - head_.size());
  head_ += fitting;
  tail_ += text.substr(fitting.size());
  if (tail_.size() > half_) tail_.erase(0, tail_.size() - half_);
}

std::string Excerpt::Text() const {
  if (head_.size() + tail_.size() == total_) return head_ + tail_;
  std::string_view head = WholeCharacters(head_);
  std::string_view tail = tail_;
  while (!tail.empty() && (tail[0] & 0xC0) == 0x80) tail.remove_prefix(1);
  if (const size_t end = head.rfind('\n'); end != head.npos && end > half_ / 2)
    head = head.substr(0, end + 1);
  if (const size_t end = tail.find('\n'); end < half_ / 2) tail.remove_prefix(end + 1);
  return Format("{}{}[... {} bytes left out ...]\n{}", head, head.ends_with('\n') ? "" : "\n",
                total_ - head.size() - tail.size(), tail);
}

void Transcript::Add(const CellEvent& event) {
  if (event.has_stdout()) Write("stdout", event.stdout());
  if (event.has_stderr()) Write("stderr", event.stderr());
  if (event.has_display()) AddDisplay(event.display());
  if (!event.has_error()) return;
  failed_ = true;
  const CellError& error = event.error();
  error_.Append(WithoutEscapes(error.traceback().empty()
                                   ? Format("{}: {}", error.name(), error.value())
                                   : error.traceback()));
}

void Transcript::AddDisplay(const Display& display) {
  const auto& formats = display.formats();
  for (const char* type : {"image/png", "image/jpeg"}) {
    if (!formats.contains(type)) continue;
    const std::string bytes = FromBase64(formats.at(type)).value_or("");
    if (ImageTypeOf(bytes) != type) continue;  // A client may fail a whole chat over a bad one.
    if (bytes.size() > kLargestImage || images_.size() == kMostImages ||
        image_bytes_ + bytes.size() > kMostImageBytes) {
      return Write("display", "An image is left out: there are too many, or it is too large.\n");
    }
    image_bytes_ += bytes.size();
    return images_.push_back({ToBase64(bytes), type});
  }
  for (const char* type : {"text/markdown", "text/latex", "text/plain", "text/html"}) {
    if (formats.contains(type))
      return Write(display.main() ? "result" : "display", formats.at(type) + '\n');
  }
}

void Transcript::Write(std::string_view section, std::string_view text) {
  if (std::exchange(section_, section) != section)
    output_.Append(Format("{}[{}]\n", at_line_start_ ? "" : "\n", section));
  output_.Append(WithoutEscapes(text));
  at_line_start_ = text.ends_with('\n');
}

ToolResult Transcript::Result() const {
  std::string text = output_.Text();
  if (failed_) text += Format("{}[error]\n{}", at_line_start_ ? "" : "\n", error_.Text());
  if (text.empty() && images_.empty()) text = "(no output)";
  ToolResult result{.is_error = failed_};
  if (!text.empty()) result.content.push_back({std::move(text)});
  result.content.insert(result.content.end(), images_.begin(), images_.end());
  return result;
}

}  // namespace bulkhead::mcp
