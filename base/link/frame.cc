#include "base/link/frame.h"

#include <algorithm>
#include <cstring>

namespace bulkhead {
namespace {

constexpr size_t kFrameHeaderSize = 17;
constexpr char kFrameTrailer = '\n';

// Every byte of a link goes through this. A marker covers one of the data's eight-byte words whole,
// and few words have only bytes as high as its own.
size_t FindMarker(std::string_view bytes) {
  constexpr uint64_t kHighBits = 0x8080'8080'8080'8080;
  constexpr size_t kWord = sizeof(uint64_t);
  for (size_t at = 0; at + kWord <= bytes.size(); at += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, kWord);
    if ((word & kHighBits) != kHighBits) [[likely]]
      continue;
    const size_t offset = kHelloMarker.find(bytes[at]);
    if (offset <= at && bytes.substr(at - offset).starts_with(kHelloMarker)) return at - offset;
  }
  return std::string_view::npos;
}

}  // namespace

std::string_view FramablePrefix(std::string_view data) {
  data = data.substr(0, kMaxFramePayload);
  const size_t marker = FindMarker(data);
  return marker == data.npos ? data : data.substr(0, marker + kHelloMarker.size() - 1);
}

void AppendFrame(std::string& wire, const Frame& frame) {
  if (frame.type == FrameType::kHello) wire += kHelloMarker;
  wire += static_cast<char>(frame.type);
  AppendLittleEndian(wire, frame.ack);
  AppendLittleEndian(wire, frame.stream);
  AppendLittleEndian(wire, static_cast<uint32_t>(frame.payload.size()));
  wire += frame.payload;
  wire += kFrameTrailer;
}

void FrameDecoder::Feed(std::string_view bytes) {
  buffer_.erase(0, start_);
  start_ = 0;
  buffer_ += bytes;
}

bool FrameDecoder::SkipPastMarker() {
  const size_t marker = FindMarker(pending());
  if (marker == std::string_view::npos) {
    // The end of what we have may be the start of a marker.
    start_ = buffer_.size() - std::min(pending().size(), kHelloMarker.size() - 1);
    return false;
  }
  start_ += marker + kHelloMarker.size();
  return true;
}

std::optional<FrameView> FrameDecoder::Next() {
  for (;; hunting_ = true) {
    if (hunting_ && !SkipPastMarker()) return std::nullopt;
    hunting_ = false;

    const std::string_view bytes = pending();
    if (bytes.size() < kFrameHeaderSize) return std::nullopt;
    const auto type = static_cast<FrameType>(bytes[0]);
    const size_t length = ReadLittleEndian<uint32_t>(bytes.substr(13));
    if (type < FrameType::kHello || type > FrameType::kReset || length > kMaxFramePayload) continue;

    const size_t size = kFrameHeaderSize + length + 1;
    if (FindMarker(bytes.substr(0, size)) != bytes.npos) continue;
    if (bytes.size() < size) return std::nullopt;
    if (bytes[size - 1] != kFrameTrailer) continue;

    start_ += size;
    return FrameView{.type = type,
                     .ack = ReadLittleEndian<uint64_t>(bytes.substr(1)),
                     .stream = ReadLittleEndian<uint32_t>(bytes.substr(9)),
                     .payload = bytes.substr(kFrameHeaderSize, length)};
  }
}

}  // namespace bulkhead
