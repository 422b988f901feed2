#include "api/e2b/multipart.h"

#include "base/text/text.h"

namespace bulkhead::e2b {
namespace {

constexpr size_t kLargestPartHead = 16_KiB;

// Takes a token or a quoted string from the front of `text`.
std::string TakeParameterValue(std::string_view& text) {
  std::string value;
  const bool quoted = text.starts_with('"');
  for (text.remove_prefix(quoted); !text.empty() && text[0] != (quoted ? '"' : ';');
       text.remove_prefix(1)) {
    // Some clients escape a backslash, and others send it as it is.
    if (quoted && (text.starts_with(R"(\\)") || text.starts_with(R"(\")"))) text.remove_prefix(1);
    value += text[0];
  }
  return quoted ? value : std::string(Trim(value));
}

// Those of a header such as `form-data; name="file"`.
std::map<std::string, std::string> ParametersOf(std::string_view header) {
  std::map<std::string, std::string> parameters;
  while (!(header = Cut(header, ';').second).empty()) {
    const std::string name = ToLower(Trim(Cut(header, '=').first));
    header = Cut(header, '=').second;
    parameters.emplace(name, TakeParameterValue(header));
  }
  return parameters;
}

MultipartReader::Part ParsePartHead(std::string_view head) {
  for (const std::string_view line : Split(head, '\n')) {
    const auto [name, value] = Cut(line, ':');
    if (!EqualsIgnoringCase(name, "Content-Disposition")) continue;
    auto parameters = ParametersOf(value);
    // As HTML's forms escape them.
    std::string& filename = parameters["filename"];
    for (const auto& [escape, plain] : {std::pair{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}})
      filename = ReplaceAll(filename, escape, plain);
    return {parameters["name"], filename};
  }
  Fail(Code::kInvalidArgument, "a part of the form has no Content-Disposition");
}

}  // namespace

MultipartReader::MultipartReader(std::string_view content_type, ByteSource body)
    : body_(std::move(body)) {
  const std::string boundary = ParametersOf(content_type)["boundary"];
  if (boundary.empty() || boundary.size() > 200)
    Fail(Code::kInvalidArgument, "the form's Content-Type needs a boundary of up to 200 bytes");
  delimiter_ = "\r\n--" + boundary;
}

Task<std::optional<MultipartReader::Part>> MultipartReader::NextPart() {
  while (!(co_await Read()).empty()) continue;
  const size_t start = delimiter_.size();
  for (;; co_await Fill()) {
    if (buffer_.compare(start, 2, "--") == 0) co_return std::nullopt;
    if (const size_t end = buffer_.find("\r\n\r\n", start); end != buffer_.npos) {
      Part part = ParsePartHead(std::string_view(buffer_).substr(start, end - start));
      buffer_.erase(0, end + 4);
      co_return part;
    }
    if (buffer_.size() > kLargestPartHead)
      Fail(Code::kInvalidArgument, "the headers of a part of the form are over 16 KiB");
  }
}

Task<std::string> MultipartReader::Read() {
  for (;; co_await Fill()) {
    const size_t end = buffer_.find(delimiter_);
    if (end == buffer_.npos && buffer_.size() <= delimiter_.size()) continue;
    // The end of the buffer may be the start of a delimiter.
    const size_t size = end != buffer_.npos ? end : buffer_.size() - delimiter_.size();
    std::string bytes = buffer_.substr(0, size);
    buffer_.erase(0, size);
    co_return bytes;
  }
}

Task<> MultipartReader::Fill() {
  const std::string bytes = co_await body_();
  if (bytes.empty()) Fail(Code::kInvalidArgument, "the form ends before its last boundary");
  buffer_ += bytes;
}

}  // namespace bulkhead::e2b
