#include "base/io/stream.h"

#include "base/async/combinators.h"

namespace bulkhead {

Task<std::string> ReadToEnd(Stream& stream, size_t limit) {
  std::string bytes;
  for (std::string chunk; !(chunk = co_await stream.Read()).empty();) {
    bytes += chunk;
    if (bytes.size() > limit) Fail(Code::kTooLarge, "a stream held more than {} bytes", limit);
  }
  co_return bytes;
}

Task<> Copy(Stream& from, Stream& to) {
  for (std::string chunk; !(chunk = co_await from.Read()).empty();) co_await to.Write(chunk);
  to.CloseWrite();
}

Task<> Splice(BufferedReader& from_a, Stream& a, BufferedReader& from_b, Stream& b) {
  const auto carry = [](BufferedReader& from, Stream& to) -> Task<> {
    for (std::string chunk; !(chunk = co_await from.Read()).empty();) {
      // The other direction may still hold an answer, so this one only stops.
      if (co_await Failure(to.Write(chunk))) co_return;
    }
    to.CloseWrite();
  };
  co_await All(carry(from_a, b), carry(from_b, a));
}

Task<bool> BufferedReader::Fill() {
  if (buffered().empty()) {  // A quiet peer should cost no memory.
    std::string().swap(buffer_);
    start_ = 0;
  }
  std::string chunk = co_await stream_.Read();
  if (chunk.empty()) co_return false;
  buffer_.erase(0, std::exchange(start_, 0));
  if (buffer_.empty()) {
    buffer_ = std::move(chunk);
  } else {
    buffer_ += chunk;
  }
  co_return true;
}

Task<std::string> BufferedReader::Read() {
  if (buffered().empty()) co_return co_await stream_.Read();
  buffer_.erase(0, std::exchange(start_, 0));
  co_return std::exchange(buffer_, {});
}

Task<std::optional<std::string>> BufferedReader::ReadLine(size_t limit) {
  size_t end = 0;
  for (size_t searched = 0; (end = buffered().find('\n', searched)) == std::string_view::npos;) {
    searched = buffered().size();
    if (searched > limit) Fail(Code::kTooLarge, "a line is longer than {} bytes", limit);
    if (!co_await Fill()) co_return std::nullopt;
  }
  std::string line(buffered().substr(0, end));
  Consume(end + 1);
  co_return line;
}

}  // namespace bulkhead
