#include "base/link/message_stream.h"

#include "base/bytes.h"

namespace bulkhead {

Task<> MessageStream::Send(const google::protobuf::MessageLite& message) {
  std::string wire;
  AppendLittleEndian(wire, static_cast<uint32_t>(message.ByteSizeLong()));
  message.AppendToString(&wire);
  const auto turn = co_await sending_.Acquire();
  co_await stream_->Write(wire);
}

Task<> MessageStream::Send(const google::protobuf::MessageLite& message, const Pieces& rest) {
  std::string wire;
  AppendLittleEndian(wire, static_cast<uint32_t>(message.ByteSizeLong() + rest.size));
  message.AppendToString(&wire);
  const auto turn = co_await sending_.Acquire();
  for (const ByteSource source = rest.open(); !wire.empty(); wire = co_await source())
    co_await stream_->Write(wire);
}

Task<bool> MessageStream::ReceiveInto(google::protobuf::MessageLite& message) {
  constexpr size_t kPrefix = sizeof(uint32_t);
  for (;;) {
    const std::string_view bytes = reader_.buffered();
    if (bytes.size() >= kPrefix) {
      const size_t size = ReadLittleEndian<uint32_t>(bytes);
      if (size > limit_) Fail(Code::kTooLarge, "the peer sent a message of {} bytes", size);
      if (bytes.size() - kPrefix >= size) {
        if (!message.ParseFromArray(bytes.data() + kPrefix, static_cast<int>(size))) {
          Fail(Code::kInvalidArgument, "the peer sent a malformed {}", message.GetTypeName());
        }
        reader_.Consume(kPrefix + size);
        co_return true;
      }
    }
    const bool between_messages = bytes.empty();
    if (co_await reader_.Fill()) continue;
    if (between_messages) co_return false;
    Fail(Code::kUnavailable, "the stream ended inside a message");
  }
}

}  // namespace bulkhead
