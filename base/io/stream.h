// A two-way flow of bytes with back-pressure: a socket, a pipe, or one stream of a link.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/async/task.h"

namespace bulkhead {

// One reader and one writer may use it at a time. Failures are kUnavailable.
class Stream {
 public:
  virtual ~Stream() = default;

  // The next bytes, or none at the end. Cancelling it loses nothing.
  virtual Task<std::string> Read() = 0;
  // Ends when all of `bytes` has been taken. Cancelling it may leave a part written.
  virtual Task<> Write(std::string_view bytes) = 0;
  // Tells the peer that nothing more will be written.
  virtual void CloseWrite() = 0;
};

// To the end, or else kTooLarge once there is more than `limit`.
Task<std::string> ReadToEnd(Stream& stream, size_t limit);
// Copies to the end of `from`, and then closes the writing side of `to`.
Task<> Copy(Stream& from, Stream& to);

// Reads a stream in the pieces that a protocol wants. Cancelling a read loses nothing.
class BufferedReader {
 public:
  explicit BufferedReader(Stream& stream) : stream_(stream) {}

  std::string_view buffered() const { return std::string_view(buffer_).substr(start_); }
  void Consume(size_t count) { start_ += count; }
  // Buffers more, unless the stream has ended.
  Task<bool> Fill();

  // What is buffered, or else the stream's next bytes.
  Task<std::string> Read();
  // Without its line feed; nothing at the end of the stream.
  Task<std::optional<std::string>> ReadLine(size_t limit);

 private:
  Stream& stream_;
  std::string buffer_;
  size_t start_ = 0;
};

// Joins two streams, each read through its reader, until both directions have ended.
Task<> Splice(BufferedReader& from_a, Stream& a, BufferedReader& from_b, Stream& b);

}  // namespace bulkhead
