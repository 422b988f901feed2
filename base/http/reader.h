// Reads HTTP/1.x messages from a stream. This is the only file that knows Boost.Beast's parser.
#pragma once

#include <memory>

#include "base/http/message.h"
#include "base/io/stream.h"

namespace bulkhead {

// Malformed input is kInvalidArgument, and a message that is cut short is kUnavailable.
class HttpReader {
 public:
  explicit HttpReader(BufferedReader& input);
  ~HttpReader();

  // Nothing if the peer closed the connection instead.
  Task<std::optional<RequestHead>> ReadRequest();
  Task<ResponseHead> ReadResponse(bool answers_head_request = false);

  // The rest are about the message whose head was read last.
  // The next part of its body, or none at the end.
  Task<std::string> ReadBody();
  Task<std::string> ReadWholeBody(size_t limit);
  std::optional<uint64_t> content_length() const;
  bool keep_alive() const;
  bool done() const;

  // After a whole message. A peer that sends more is evidently there, and what it sent is for
  // later.
  Task<> AwaitHangUp();

 private:
  struct Parser;
  template <bool kRequest>
  class BeastParser;

  Task<> Advance();

  BufferedReader& input_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace bulkhead
