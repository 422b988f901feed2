#include "api/json_reply.h"

#include "base/async/offload.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestWholeReply = 1_MiB;
constexpr size_t kLargestWholeRelay = 16_KiB;

const Message& BlankOf(const Message& message) {
  return *google::protobuf::MessageFactory::generated_factory()->GetPrototype(
      message.GetDescriptor());
}

Task<> WriteSerialized(const Message& blank, std::string_view bytes,
                       const HttpResponse::Emit& emit) {
  const ByteSource source = [&]() -> Task<std::string> {
    const std::string_view part = bytes.substr(0, 16_KiB);
    bytes.remove_prefix(part.size());
    co_return std::string(part);
  };
  co_await TranscodeToJson(blank, source, emit);
}

Task<std::string> ReadUpTo(BufferedReader& input, size_t& left) {
  if (left == 0) co_return std::string();
  if (input.buffered().empty() && !co_await input.Fill())
    Fail(Code::kUnavailable, "the worker's answer broke off");
  std::string part(input.buffered().substr(0, std::min(left, 16_KiB)));
  input.Consume(part.size());
  left -= part.size();
  co_return part;
}

Task<std::string> ReadExactly(BufferedReader& input, size_t size) {
  std::string bytes;
  while (size > 0) bytes += co_await ReadUpTo(input, size);
  co_return bytes;
}

}  // namespace

HttpResponse StreamedJson(int status, std::function<Task<>(const HttpResponse::Emit&)> write) {
  HttpResponse response{.head = {.status = status}, .backlog = 0};
  response.head.headers.Add("Content-Type", "application/json");
  response.stream = [write = std::move(write)](const HttpResponse::Emit& emit) -> Task<> {
    co_await write(emit);
    co_await emit("\n");
  };
  return response;
}

Task<HttpResponse> JsonReply(int status, std::shared_ptr<const Message> message) {
  const size_t size = message->ByteSizeLong();
  if (size <= kLargestWholeReply) {
    co_return HttpResponse::Json(
        status, co_await OffloadIfLarge(size, [message] { return ToJson(*message); }));
  }
  const auto bytes = std::make_shared<std::string>(
      co_await Offload([message] { return message->SerializeAsString(); }));
  HttpResponse response =
      StreamedJson(status, [&blank = BlankOf(*message), bytes](const HttpResponse::Emit& emit) {
        return WriteSerialized(blank, *bytes, emit);
      });
  response.held = size + kTranscoderMemory;
  co_return response;
}

Task<HttpResponse> RelayAsJson(std::shared_ptr<MessageStream> from, const Message& blank) {
  const size_t size =
      ReadLittleEndian<uint32_t>(co_await ReadExactly(from->reader(), sizeof(uint32_t)));
  if (size <= kLargestWholeRelay) {
    const std::shared_ptr<Message> message(blank.New());
    ParseBinary(co_await ReadExactly(from->reader(), size), *message, UnknownFields::kKeep);
    co_return co_await JsonReply(200, message);
  }
  HttpResponse response = StreamedJson(
      200, [from, size, &type = BlankOf(blank)](const HttpResponse::Emit& emit) -> Task<> {
        size_t left = size;
        co_await TranscodeToJson(type, [&] { return ReadUpTo(from->reader(), left); }, emit);
      });
  response.held = kTranscoderMemory + std::min(size, HttpResponse().backlog);
  co_return response;
}

}  // namespace bulkhead
