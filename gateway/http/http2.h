// Exchanges over HTTP/2.
#pragma once

#include "gateway/http/http2_session.h"

namespace bulkhead::gateway {

class Http2Inbound final : public Inbound {
 public:
  // `head` is what the stream began with.
  Http2Inbound(Http2Stream& stream, Headers head);

  Task<> Respond(ResponseHead head, bool with_body) override;
  Bodies& bodies() override { return stream_; }

 private:
  Http2Stream& stream_;
};

class Http2Outbound final : public Outbound {
 public:
  explicit Http2Outbound(std::shared_ptr<Http2Session> session) : session_(std::move(session)) {}

  Task<> Send(const RequestHead& head, bool with_body) override;
  Task<ResponseHead> Receive() override;
  Bodies& bodies() override { return *stream_; }

 private:
  std::shared_ptr<Http2Session> session_;
  std::unique_ptr<Http2Stream> stream_;
};

}  // namespace bulkhead::gateway
