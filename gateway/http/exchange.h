// One request and its response, whichever version of HTTP carries them. The gateway passes on what
// it parsed, framed anew, and never the bytes that it received.
#pragma once

#include "base/async/task.h"
#include "base/http/message.h"

namespace bulkhead::gateway {

// The body that the peer sends, and the one that we send. Both may flow at once.
class Bodies {
 public:
  virtual ~Bodies() = default;

  // The next bytes, or none at the end. Cancelling it loses nothing.
  virtual Task<std::string> Read() = 0;
  // Once the end has been read. Only HTTP/2 has any.
  virtual Headers TakeTrailers() { return {}; }

  virtual Task<> Write(std::string_view bytes) = 0;
  virtual Task<> Finish(Headers trailers) = 0;
};

// A guest's request. After a response of 101, the bodies are the two directions of the connection.
class Inbound {
 public:
  virtual ~Inbound() = default;

  // A body has the length that Content-Length states, or else is streamed.
  virtual Task<> Respond(ResponseHead head, bool with_body) = 0;
  virtual Bodies& bodies() = 0;

  RequestHead request;  // The authority of HTTP/2 is among the headers, as Host.
  bool has_body = false;
  std::string defect;  // Why there is no request, if it could not be parsed.
};

// A request to an origin.
class Outbound {
 public:
  virtual ~Outbound() = default;

  virtual Task<> Send(const RequestHead& head, bool with_body) = 0;
  // Skips interim responses, except 101.
  virtual Task<ResponseHead> Receive() = 0;
  virtual Bodies& bodies() = 0;

  bool has_body = false;  // Of the response, once it has been received.
  bool reused = false;    // The origin may have closed the connection meanwhile.
};

}  // namespace bulkhead::gateway
