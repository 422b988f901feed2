// The link's wire format. All numbers are little-endian.
//
//   type (1) | ack (8) | stream (4) | length (4) | payload | 0x0a
//
// A channel can be cut anywhere and picked up by a new peer, so every hello follows a 16-byte
// marker that a decoder finds even inside a half-received frame. The marker can appear nowhere
// else: its bytes are all 0x80 or more, which the type, the top byte of the length and the last
// byte never are, and a payload that would contain it is split.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace bulkhead {

enum class FrameType : uint8_t {
  kHello = 1,  // Epoch (8), nonce (8), whether the epoch is being resumed (1).
  kAck,
  // The rest are numbered, implicitly, and replayed until they are acknowledged.
  kOpen,
  kData,
  kCredit,  // How many more bytes the stream's peer may send (4).
  kEnd,     // No more data in this direction.
  kReset,   // The stream is gone.
};

template <class Bytes>
struct BasicFrame {
  bool operator==(const BasicFrame&) const = default;

  FrameType type{};
  uint64_t ack = 0;  // How many numbered frames the sender has received in this epoch.
  uint32_t stream = 0;
  Bytes payload;
};
using Frame = BasicFrame<std::string>;
using FrameView = BasicFrame<std::string_view>;

constexpr size_t kMaxFramePayload = 32_KiB;
constexpr std::string_view kHelloMarker =
    "\xFB\x8C\xA7\xD1\x93\xE6\xB8\xC4\x85\xF2\x9E\xAD\xDA\xB1\xE9\x97";

// The longest start of `data` that can be one frame's payload.
std::string_view FramablePrefix(std::string_view data);
void AppendFrame(std::string& wire, const Frame& frame);

// Skips whatever comes before the first hello, and whatever is not a frame up to the next one.
class FrameDecoder {
 public:
  void Feed(std::string_view bytes);
  // Nothing until more is fed, which also ends the life of its payload. Call it until then, and the
  // decoder holds less than one frame.
  std::optional<FrameView> Next();

 private:
  std::string_view pending() const { return std::string_view(buffer_).substr(start_); }
  bool SkipPastMarker();

  std::string buffer_;
  size_t start_ = 0;
  bool hunting_ = true;
};

}  // namespace bulkhead
