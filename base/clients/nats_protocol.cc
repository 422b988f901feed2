#include "base/clients/nats_protocol.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kHeaderVersion = "NATS/1.0";
constexpr size_t kLongestLine = 1_MiB;       // An INFO lists the whole cluster.
constexpr size_t kLargestMessage = 128_MiB;  // Twice what a server can be set to.

[[noreturn]] void FailAsNotNats() {
  Fail(Code::kInvalidArgument, "the server does not speak NATS");
}

void RequireOneWord(std::string_view subject) {
  if (subject.empty() || std::ranges::any_of(subject, [](unsigned char c) { return c <= ' '; }))
    Fail(Code::kInvalidArgument, "{} is no NATS subject", Quote(subject));
}

std::string HeaderBlock(const std::map<std::string, std::string>& headers) {
  if (headers.empty()) return {};
  std::string block = Format("{}\r\n", kHeaderVersion);
  for (const auto& [name, value] : headers) {
    std::string line = Format("{}: {}", name, value);
    std::ranges::replace_if(line, [](char c) { return c == '\r' || c == '\n'; }, ' ');
    block.append(line).append(kLineEnd);
  }
  return block.append(kLineEnd);
}

// Any client may have written it, so what makes no sense is skipped. Of equal names the first wins.
std::map<std::string, std::string> ParseHeaders(std::string_view block) {
  std::map<std::string, std::string> headers;
  const auto [first, rest] = Cut(block, '\n');
  if (const std::string_view status = Trim(Cut(first, ' ').second); !status.empty())
    headers.emplace("Status", Cut(status, ' ').first);
  for (const std::string_view line : Split(rest, '\n')) {
    if (const auto [name, value] = Cut(line, ':'); name != line) headers.emplace(name, Trim(value));
  }
  return headers;
}

size_t SizeIn(std::string_view word) {
  const std::optional<size_t> size = ParseNumber<size_t>(word);
  if (!size || *size > kLargestMessage) FailAsNotNats();
  return *size;
}

// `arguments` are: subject subscription [reply-to] [bytes of headers] bytes in all.
std::optional<NatsOperation> ParseMessage(std::string_view arguments, bool has_headers,
                                          std::string_view rest) {
  std::vector<std::string_view> words = Split(arguments, ' ');
  std::erase(words, "");
  const size_t fewest = has_headers ? 4 : 3;
  if (words.size() != fewest && words.size() != fewest + 1) FailAsNotNats();
  const size_t size = SizeIn(words.back());
  const size_t header_size = has_headers ? SizeIn(words[words.size() - 2]) : 0;
  if (header_size > size) FailAsNotNats();
  if (rest.size() < size + kLineEnd.size()) return std::nullopt;

  NatsOperation operation{.kind = NatsOperation::Kind::kMessage,
                          .subscription = ParseNumber<uint64_t>(words[1]).value_or(0),
                          .size = size + kLineEnd.size()};
  NatsMessage& message = operation.message;
  message.subject = words[0];
  if (words.size() > fewest) message.reply_to = words[2];
  if (has_headers) message.headers = ParseHeaders(rest.substr(0, header_size));
  message.data = rest.substr(header_size, size - header_size);
  return operation;
}

NatsOperation::Kind KindOfLine(std::string_view verb) {
  using enum NatsOperation::Kind;
  if (verb == "PING") return kPing;
  if (verb == "PONG") return kPong;
  if (verb == "INFO") return kInfo;
  if (verb == "-ERR") return kError;
  if (verb != "+OK") FailAsNotNats();
  return kOk;
}

}  // namespace

void AppendPublish(std::string& wire, const NatsMessage& message, size_t max_payload) {
  RequireOneWord(message.subject);
  if (!message.reply_to.empty()) RequireOneWord(message.reply_to);
  const std::string headers = HeaderBlock(message.headers);
  const size_t size = headers.size() + message.data.size();
  if (size > max_payload)
    Fail(Code::kTooLarge, "a message of {} bytes is over the NATS server's max_payload", size);
  wire.append(headers.empty() ? "PUB " : "HPUB ").append(message.subject) += ' ';
  if (!message.reply_to.empty()) wire.append(message.reply_to) += ' ';
  if (!headers.empty()) wire.append(std::to_string(headers.size())) += ' ';
  wire.append(std::to_string(size)).append(kLineEnd);
  wire.append(headers).append(message.data).append(kLineEnd);
}

void AppendSubscribe(std::string& wire, uint64_t id, std::string_view subject,
                     std::string_view group) {
  RequireOneWord(subject);
  if (!group.empty()) RequireOneWord(group);
  wire += Format("SUB {} {} {}\r\n", subject, group, id);
}

void AppendUnsubscribe(std::string& wire, uint64_t id) { wire += Format("UNSUB {}\r\n", id); }

std::optional<NatsOperation> ParseOperation(std::string_view wire) {
  const size_t end = wire.find(kLineEnd);
  if (end == std::string_view::npos) {
    if (wire.size() > kLongestLine) FailAsNotNats();
    return std::nullopt;
  }
  const size_t line_size = end + kLineEnd.size();
  const auto [verb, arguments] = Cut(wire.substr(0, end), ' ');
  if (verb != "MSG" && verb != "HMSG")
    return NatsOperation{KindOfLine(verb), 0, {.data = std::string(arguments)}, line_size};
  std::optional<NatsOperation> message =
      ParseMessage(arguments, verb == "HMSG", wire.substr(line_size));
  if (message) message->size += line_size;
  return message;
}

}  // namespace bulkhead
