// The Connect protocol in JSON, which E2B's process and filesystem services speak.
#pragma once

#include "api/e2b/visit.h"

namespace bulkhead::e2b {

// A stream's messages each come after a flag byte and a big-endian length.
std::string Frame(const Message& message);

class FrameDecoder {
 public:
  void Feed(std::string_view bytes) { buffer_ += bytes; }
  // Throws kInvalidArgument for a frame that is compressed, and kTooLarge.
  std::optional<std::string> Next();
  size_t held() const { return buffer_.size(); }

 private:
  std::string buffer_;
};

struct Rpc : Visit {
  // The one message of a call that takes no stream.
  template <class T>
  Task<T> Read() const {
    std::string json = co_await ReadJson();
    const size_t size = json.size();
    co_return co_await OffloadIfLarge(
        size, [json = std::move(json)] { return FromJson<T>(json, UnknownFields::kKeep); });
  }
  Task<std::string> ReadJson() const;

  // Whom the call acts as; empty for the template's user.
  std::string User() const;
  // 0 for none.
  uint32_t TimeoutMs() const;
};

// A reply that is a stream of what the agent tells.
struct Relay {
  AgentCall agent;
  std::string opening;    // Frames to begin with.
  std::string keepalive;  // The frame for when there is no news.
  std::function<std::string(const guest::Event&)> translate;
};
HttpResponse StreamResponse(const Rpc& rpc, Relay relay);
// A stream that has ended already.
HttpResponse StreamResponse(const Message& only);

void AddRpc(Routes& routes, const std::string& path, Task<HttpResponse> (*handler)(const Rpc&));

}  // namespace bulkhead::e2b
