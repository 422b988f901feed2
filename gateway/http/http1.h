// Exchanges over HTTP/1.1, one after another on a connection.
#pragma once

#include "base/http/reader.h"
#include "gateway/http/exchange.h"

namespace bulkhead::gateway {

// What the two ends of a connection have in common.
class Http1Connection final : public Bodies {
 public:
  explicit Http1Connection(Stream& stream) : stream_(stream) {}

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  Task<> Finish(Headers trailers) override;

 private:
  friend class Http1Server;
  friend class Http1Client;

  enum class Framing { kCounted, kChunked, kUntilClose };

  // Settles how our next body is framed. Whether the head must announce chunks.
  bool BeginBody(const Headers& headers, bool with_body, bool may_chunk);
  bool reusable() const;

  Stream& stream_;
  BufferedReader input_{stream_};
  HttpReader reader_{input_};
  Framing framing_ = Framing::kCounted;
  uint64_t unwritten_ = 0;
  bool finished_ = false;
  bool upgraded_ = false;
  bool owes_continue_ = false;
};

class Http1Server final : public Inbound {
 public:
  explicit Http1Server(Stream& stream) : connection_(stream) {}

  // Reads the next request into this object, unless the connection can carry no more.
  Task<bool> Next();

  Task<> Respond(ResponseHead head, bool with_body) override;
  Bodies& bodies() override { return connection_; }

 private:
  Http1Connection connection_;
  bool first_ = true;
  bool closing_ = false;
  bool version_1_0_ = false;
};

class Http1Client {
 public:
  explicit Http1Client(Stream& stream) : connection_(stream) {}

  Task<> Send(const RequestHead& head, bool with_body);
  Task<ResponseHead> Receive();
  Bodies& bodies() { return connection_; }
  bool response_has_body() const { return connection_.upgraded_ || !connection_.reader_.done(); }
  // Whether the last exchange ended cleanly, with nothing after it.
  bool reusable() const;

 private:
  Http1Connection connection_;
  bool asked_head_ = false;
  bool answered_ = false;
};

}  // namespace bulkhead::gateway
