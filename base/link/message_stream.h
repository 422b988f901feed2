// Protobuf messages on a stream, each after its length (4 bytes, little-endian).
#pragma once

#include <google/protobuf/message_lite.h>

#include <memory>

#include "base/async/sync.h"
#include "base/error.h"
#include "base/io/pieces.h"
#include "base/io/stream.h"

namespace bulkhead {

class MessageStream {
 public:
  // A received message over `limit` bytes is kTooLarge.
  MessageStream(std::unique_ptr<Stream> stream, size_t limit)
      : stream_(std::move(stream)), reader_(*stream_), limit_(limit) {}

  // Several tasks may send at once.
  Task<> Send(const google::protobuf::MessageLite& message);

  // As one message with `rest`, which is more fields of it in their binary form.
  Task<> Send(const google::protobuf::MessageLite& message, const Pieces& rest);

  // Nothing at the end of the stream. Cancelling it loses nothing.
  template <class Message>
  Task<std::optional<Message>> Receive() {
    Message message;
    if (!co_await ReceiveInto(message)) co_return std::nullopt;
    co_return message;
  }

  template <class Message>
  Task<Message> Expect() {
    Message message;
    if (!co_await ReceiveInto(message)) Fail(Code::kUnavailable, "the peer ended the stream");
    co_return message;
  }

  // Of the next message, as soon as that has begun. 0 at the end of the stream.
  Task<size_t> AwaitSize();

  // For raw bytes after the messages.
  Stream& stream() { return *stream_; }
  BufferedReader& reader() { return reader_; }

 private:
  Task<bool> ReceiveInto(google::protobuf::MessageLite& message);

  std::unique_ptr<Stream> stream_;
  BufferedReader reader_;
  size_t limit_;
  Semaphore sending_{1};
};

}  // namespace bulkhead
