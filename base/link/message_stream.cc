#include "base/link/message_stream.h"

#include "base/bytes.h"

namespace bulkhead {
namespace {

constexpr size_t kLengthBytes = sizeof(uint32_t);

}  // namespace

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

Task<size_t> MessageStream::AwaitSize() {
  while (reader_.buffered().size() < kLengthBytes) {
    if (!co_await reader_.Fill()) co_return 0;
  }
  const size_t size = ReadLittleEndian<uint32_t>(reader_.buffered());
  if (size > limit_) Fail(Code::kTooLarge, "the peer sent a message of {} bytes", size);
  co_return size;
}

Task<bool> MessageStream::ReceiveInto(google::protobuf::MessageLite& message) {
  const size_t size = co_await AwaitSize();
  if (reader_.buffered().empty()) co_return false;
  while (reader_.buffered().size() < kLengthBytes + size) {
    if (!co_await reader_.Fill()) Fail(Code::kUnavailable, "the stream ended inside a message");
  }
  if (!message.ParseFromArray(reader_.buffered().data() + kLengthBytes, static_cast<int>(size)))
    Fail(Code::kInvalidArgument, "the peer sent a malformed {}", message.GetTypeName());
  reader_.Consume(kLengthBytes + size);
  co_return true;
}

}  // namespace bulkhead
