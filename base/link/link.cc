#include "base/link/link.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"

namespace bulkhead {
namespace {

// A frame weighs its payload and a fixed amount, so that one bound covers both bytes and counts.
constexpr size_t Weight(const auto& frame) { return frame.payload.size() + 128; }
constexpr size_t kAckAfter = 64_KiB;
constexpr size_t kCongestedAt = 1_MiB;  // Writers of data wait.
constexpr size_t kHopelessAt = 8_MiB;   // The peer provokes replies and acknowledges none.

[[noreturn]] void FailProtocol(std::string_view what) {
  Fail(Code::kInvalidArgument, "the link's peer {}", what);
}

}  // namespace

struct Link::StreamState {
  Link* link;  // Null once the stream has failed or was reset.
  uint32_t id;
  std::string failure;

  std::string unread;
  size_t window = kStreamWindow;
  size_t peer_credit = kStreamWindow;
  size_t credit_owed = 0;
  bool read_ended = false;

  size_t credit = kStreamWindow;
  bool write_ended = false;
  Signal changed;

  void Detach(const std::string& reason) {
    link->streams_.erase(id);
    if (id % 2 != link->next_id_ % 2) --link->peer_streams_;
    link->relieved_.Notify();
    link = nullptr;
    failure = reason;
    changed.Notify();
  }

  void Receive(const FrameView& frame) {
    if (frame.type == FrameType::kData) {
      if (read_ended || frame.payload.size() > peer_credit) FailProtocol("sent more than it may");
      peer_credit -= frame.payload.size();
      unread += frame.payload;
    } else if (frame.type == FrameType::kCredit) {
      if (frame.payload.size() != 4) FailProtocol("sent a malformed credit");
      credit += ReadLittleEndian<uint32_t>(frame.payload);
      if (credit > link->windows_.peer) FailProtocol("gave more credit than it owed");
    } else if (frame.type == FrameType::kEnd) {
      read_ended = true;
    } else {
      Detach("the peer closed the stream");
    }
    changed.Notify();
  }
};

class Link::LinkStream final : public Stream, public StreamState {
 public:
  LinkStream(Link& owner, uint32_t number) : StreamState{&owner, number} {}

  ~LinkStream() override {
    if (!link) return;
    link->Send(FrameType::kReset, id);
    Detach({});
  }

  Task<std::string> Read() override {
    while (unread.empty() && !read_ended) {
      if (!link) throw Error(Code::kUnavailable, failure);
      co_await changed.Wait();
    }
    credit_owed += unread.size();
    if (link && credit_owed >= kStreamWindow / 4) {
      const size_t growth = std::min(credit_owed, link->windows_.own - window);
      window += growth;
      credit_owed += growth;
      std::string amount;
      AppendLittleEndian(amount, static_cast<uint32_t>(credit_owed));
      link->Send(FrameType::kCredit, id, amount);
      peer_credit += std::exchange(credit_owed, 0);
    }
    co_return std::exchange(unread, {});
  }

  Task<> Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (!link) throw Error(Code::kUnavailable, failure);
      if (write_ended) Fail(Code::kUnavailable, "the stream is closed for writing");
      if (credit == 0) {
        co_await changed.Wait();
      } else if (link->congested()) {
        co_await link->relieved_.Wait();
      } else {
        const std::string_view payload = FramablePrefix(bytes.substr(0, credit));
        link->Send(FrameType::kData, id, payload);
        credit -= payload.size();
        bytes.remove_prefix(payload.size());
      }
    }
  }

  void CloseWrite() override {
    if (link && !std::exchange(write_ended, true)) link->Send(FrameType::kEnd, id);
  }
};

Link::Link(Side side, size_t max_streams, Windows windows)
    : side_(side),
      max_streams_(max_streams),
      windows_(windows),
      next_id_(side == Side::kInitiator ? 1 : 2) {
  if (side == Side::kInitiator) epoch_ = RandomNumber() | 1;
}

Link::~Link() { FailStreams("the link is closed"); }

Task<> Link::Serve(Stream& channel) {
  const Defer disconnect([this] {
    connected_ = false;
    hello_.reset();
  });
  if (side_ == Side::kInitiator) SendHello(epoch_);
  const auto error = co_await Failure(Race(ReadFrames(channel), WriteFrames(channel)));
  if (error && !error->transient()) {
    Close(error->what());
    throw Error(*error);
  }
}

std::unique_ptr<Stream> Link::Open() {
  if (closed_) throw Error(Code::kUnavailable, *closed_);
  while (next_id_ == 0 || streams_.contains(next_id_)) next_id_ += 2;  // The numbers wrap around.
  Send(FrameType::kOpen, next_id_);
  return AddStream(std::exchange(next_id_, next_id_ + 2));
}

Task<std::unique_ptr<Stream>> Link::Accept() {
  while (unaccepted_.empty()) {
    if (closed_) throw Error(Code::kUnavailable, *closed_);
    co_await opened_.Wait();
  }
  std::unique_ptr<Stream> stream = std::move(unaccepted_.front());
  unaccepted_.pop_front();
  co_return stream;
}

// A hello that resumes an epoch which no responder has, since real ones are odd.
std::string Link::Farewell() {
  Frame hello{.type = FrameType::kHello};
  AppendLittleEndian(hello.payload, uint64_t{2});
  AppendLittleEndian(hello.payload, /*nonce*/ uint64_t{0});
  hello.payload += '\1';
  std::string wire;
  AppendFrame(wire, hello);
  return wire;
}

void Link::Close(const std::string& reason) {
  if (!closed_) closed_ = reason;
  FailStreams(*closed_);
  opened_.Notify();
}

Task<> Link::ReadFrames(Stream& channel) {
  FrameDecoder decoder;
  for (std::string bytes; !(bytes = co_await channel.Read()).empty() && !closed_;) {
    decoder.Feed(bytes);
    while (const std::optional<FrameView> frame = decoder.Next()) Receive(*frame);
  }
}

Task<> Link::WriteFrames(Stream& channel) {
  for (Duration patience = 250ms;;) {
    if (const std::string wire = TakeOutgoing(); !wire.empty()) {
      co_await channel.Write(wire);
    } else if (connected_ || side_ == Side::kResponder) {
      co_await outgoing_.Wait();
    } else if (!co_await Within(patience, outgoing_) && !connected_) {
      // A guest's serial port can deliver a hello before the news that it has a host again, and the
      // answer is then lost with the channel that seems to have ended.
      SendHello(epoch_);
      patience = std::min<Duration>(patience * 2, 30s);
    }
  }
}

std::string Link::TakeOutgoing() {
  std::string wire;
  if (hello_) AppendFrame(wire, *std::exchange(hello_, {}));
  if (!connected_) return wire;
  size_t size = 0;
  for (size_t i = written_ - acknowledged_; i < unacknowledged_.size() && size < 128_KiB; ++i)
    size += Weight(unacknowledged_[i]);
  wire.reserve(size);
  for (; written_ - acknowledged_ < unacknowledged_.size() && wire.size() < 128_KiB; ++written_) {
    Frame& frame = unacknowledged_[written_ - acknowledged_];
    frame.ack = received_;
    AppendFrame(wire, frame);
    ack_debt_ = 0;
  }
  if (ack_debt_ >= kAckAfter) {
    AppendFrame(wire, {.type = FrameType::kAck, .ack = received_});
    ack_debt_ = 0;
  }
  return wire;
}

void Link::Receive(const FrameView& frame) {
  if (frame.type == FrameType::kHello) return ReceiveHello(frame);
  if (!connected_) return;  // Left over from an earlier channel or epoch.
  Acknowledge(frame.ack);
  if (frame.type == FrameType::kAck) return;

  ++received_;
  ack_debt_ += Weight(frame);
  if (ack_debt_ >= kAckAfter) outgoing_.Notify();
  if (unacknowledged_bytes_ > kHopelessAt) FailProtocol("acknowledges nothing");
  if (frame.type == FrameType::kOpen) return ReceiveOpen(frame.stream);
  // Frames for a stream that we have reset are still on their way.
  if (const auto found = streams_.find(frame.stream); found != streams_.end()) {
    found->second->Receive(frame);
  }
}

void Link::ReceiveHello(const FrameView& frame) {
  const std::string_view payload = frame.payload;
  if (payload.size() < 17) FailProtocol("sent a malformed hello");
  const auto epoch = ReadLittleEndian<uint64_t>(payload);
  const auto nonce = ReadLittleEndian<uint64_t>(payload.substr(8));
  const bool resuming = payload[16] != 0;

  if (side_ == Side::kResponder) {
    nonce_ = nonce;
    if (epoch != epoch_ && !resuming) BeginEpoch(epoch);
    connected_ = epoch == epoch_;
    SendHello(connected_ ? epoch_ : 0);
  } else if (nonce != nonce_ || connected_) {
    return;
  } else if (epoch == epoch_) {
    connected_ = established_ = true;
  } else {
    BeginEpoch(RandomNumber() | 1);  // The peer has forgotten us.
    SendHello(epoch_);
  }
  if (!connected_) return;
  Acknowledge(frame.ack);
  written_ = acknowledged_;
  outgoing_.Notify();
}

void Link::ReceiveOpen(uint32_t id) {
  if (id % 2 == next_id_ % 2 || streams_.contains(id)) FailProtocol("misnumbered a stream");
  if (std::max(peer_streams_, unaccepted_.size()) >= max_streams_) {
    return Send(FrameType::kReset, id);
  }
  ++peer_streams_;
  unaccepted_.push_back(AddStream(id));
  opened_.Notify();
}

void Link::Acknowledge(uint64_t count) {
  if (count <= acknowledged_) return;
  if (count - acknowledged_ > unacknowledged_.size()) FailProtocol("acknowledged unsent frames");
  for (; acknowledged_ < count; ++acknowledged_) {
    unacknowledged_bytes_ -= Weight(unacknowledged_.front());
    unacknowledged_.pop_front();
  }
  written_ = std::max(written_, acknowledged_);
  relieved_.Notify();
}

void Link::Send(FrameType type, uint32_t stream, std::string_view payload) {
  unacknowledged_.push_back({.type = type, .stream = stream, .payload = std::string(payload)});
  unacknowledged_bytes_ += Weight(unacknowledged_.back());
  outgoing_.Notify();
}

void Link::SendHello(uint64_t epoch) {
  if (side_ == Side::kInitiator) nonce_ = RandomNumber();
  hello_ = Frame{.type = FrameType::kHello, .ack = received_};
  AppendLittleEndian(hello_->payload, epoch);
  AppendLittleEndian(hello_->payload, nonce_);
  hello_->payload += static_cast<char>(established_);
  outgoing_.Notify();
}

bool Link::congested() const { return unacknowledged_bytes_ >= kCongestedAt; }

void Link::BeginEpoch(uint64_t epoch) {
  FailStreams("the link's peer was replaced");
  epoch_ = epoch;
  established_ = false;
  unacknowledged_.clear();
  unacknowledged_bytes_ = acknowledged_ = written_ = received_ = ack_debt_ = 0;
}

void Link::FailStreams(const std::string& reason) {
  while (!streams_.empty()) streams_.begin()->second->Detach(reason);
  unaccepted_.clear();
}

std::unique_ptr<Stream> Link::AddStream(uint32_t id) {
  auto stream = std::make_unique<LinkStream>(*this, id);
  streams_[id] = stream.get();
  return stream;
}

}  // namespace bulkhead
