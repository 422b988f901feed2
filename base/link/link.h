// A link carries many flow-controlled streams over one byte channel, and outlives that channel.
//
// A snapshot drops or cuts the channels of a VM, even one that keeps running. So frames are kept
// until the peer acknowledges them, and a hello on the next channel says where to resume. Each life
// of a link is an epoch, chosen by the initiator: a peer that meets another epoch than its own, as
// a restored copy of a guest does, resets all its streams.
//
// The peer may be hostile. What it can make us hold is bounded by max_streams * windows.own.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "base/async/signal.h"
#include "base/io/stream.h"
#include "base/link/frame.h"

namespace bulkhead {

class Link {
 public:
  enum class Side { kInitiator, kResponder };
  static constexpr size_t kStreamWindow = 256_KiB;
  static constexpr size_t kLargestWindow = 1_MiB;

  // How far the window of a stream that is being read may grow, on each side. An agent of the first
  // release allows no growth.
  struct Windows {
    size_t own;
    size_t peer;
  };

  // `max_streams` limits those that the peer opens; any more are reset.
  Link(Side side, size_t max_streams, Windows windows = {kStreamWindow, kStreamWindow});
  ~Link();

  // Carries the link until `channel` ends or fails. Streams then wait for the next channel. If the
  // peer breaks the protocol, the link is closed and this throws kInvalidArgument.
  Task<> Serve(Stream& channel);

  // Destroying a stream resets it, though the peer still reads what was written before CloseWrite.
  std::unique_ptr<Stream> Open();
  Task<std::unique_ptr<Stream>> Accept();

  // For a channel that never ends: after these bytes, a responder acts as if it had.
  static std::string Farewell();

  // Fails all streams, present and future, with this reason.
  void Close(const std::string& reason);
  // Whether a peer has said hello on the present channel.
  bool connected() const { return connected_; }

 private:
  struct StreamState;
  class LinkStream;

  Task<> ReadFrames(Stream& channel);
  Task<> WriteFrames(Stream& channel);
  void Receive(const FrameView& frame);
  void ReceiveHello(const FrameView& frame);
  void ReceiveOpen(uint32_t id);
  void Acknowledge(uint64_t count);
  void Send(FrameType type, uint32_t stream, std::string_view payload = {});
  void SendHello(uint64_t epoch);
  std::string TakeOutgoing();
  bool congested() const;
  void BeginEpoch(uint64_t epoch);
  void FailStreams(const std::string& reason);
  std::unique_ptr<Stream> AddStream(uint32_t id);

  const Side side_;
  const size_t max_streams_;
  const Windows windows_;
  std::optional<std::string> closed_;

  uint64_t epoch_ = 0;
  uint64_t nonce_ = 0;        // Tells the answer to our hello from answers to earlier ones.
  bool established_ = false;  // The peer has confirmed the epoch, on some channel.
  bool connected_ = false;
  std::optional<Frame> hello_;  // To be written before anything else.

  std::deque<Frame> unacknowledged_;
  size_t unacknowledged_bytes_ = 0;
  uint64_t acknowledged_ = 0;  // The number of the first of those frames.
  uint64_t written_ = 0;       // The number of the next to write on this channel.
  uint64_t received_ = 0;
  size_t ack_debt_ = 0;  // The weight of what we received and have not acknowledged.
  Signal outgoing_;
  Signal relieved_;

  uint32_t next_id_;
  size_t peer_streams_ = 0;
  std::unordered_map<uint32_t, StreamState*> streams_;
  std::deque<std::unique_ptr<Stream>> unaccepted_;
  Signal opened_;
};

}  // namespace bulkhead
