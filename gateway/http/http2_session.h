// Either end of an HTTP/2 connection. This is the only code that knows nghttp2.
//
// A stream's window opens only as its data is read, so back-pressure reaches the peer.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "base/async/sync.h"
#include "base/io/stream.h"
#include "gateway/http/exchange.h"

struct nghttp2_session;

namespace bulkhead::gateway {

class Http2Stream;

// Must outlive its streams.
class Http2Session {
 public:
  enum class Side { kClient, kServer };

  Http2Session(Side side, Stream& transport);
  Http2Session(const Http2Session&) = delete;
  ~Http2Session();

  // Carries the session until it is over, when its unfinished streams fail.
  Task<> Run();

  // A server's next request, whose head has come.
  Task<std::unique_ptr<Http2Stream>> Accept();
  // A client's next request. The names of `head` are in lower case, with pseudo-headers first.
  std::unique_ptr<Http2Stream> Open(const Headers& head, bool with_body);
  bool can_open() const;

 private:
  friend class Http2Stream;
  struct State;
  struct Callbacks;

  Task<> ReadFrames();
  Task<> WriteFrames();
  State* Find(int32_t id) const;

  const Side side_;
  Stream& transport_;
  nghttp2_session* session_ = nullptr;
  bool over_ = false;
  std::unordered_map<int32_t, std::shared_ptr<State>> streams_;
  std::deque<int32_t> unaccepted_;
  Signal opened_;
  Signal outgoing_;
};

// Destroying one that has not been finished resets it.
class Http2Stream final : public Bodies {
 public:
  Http2Stream(Http2Session& session, std::shared_ptr<Http2Session::State> state);
  Http2Stream(const Http2Stream&) = delete;
  ~Http2Stream() override;

  // The peer's head, with its pseudo-headers. Interim responses are skipped.
  Task<Headers> ReadHead();
  bool peer_has_body() const;
  void Respond(const Headers& head, bool with_body);
  // Set when the peer resets the stream or the session fails.
  Event& broken();

  Task<std::string> Read() override;
  Headers TakeTrailers() override;
  Task<> Write(std::string_view bytes) override;
  Task<> Finish(Headers trailers) override;

 private:
  void RequireIntact() const;
  void Wake();

  Http2Session& session_;
  std::shared_ptr<Http2Session::State> state_;
};

}  // namespace bulkhead::gateway
