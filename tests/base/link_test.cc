#include "base/link/link.h"

#include <random>

#include "base/io/socket.h"
#include "tests/support/async.h"
#include "tests/support/frames.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

std::string Noise(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes;
  while (bytes.size() < size) {
    if (random() % 5000 == 0) bytes += kHelloMarker;
    bytes += static_cast<char>(random());
  }
  return bytes;
}

Frame HelloFrame(uint64_t epoch) {
  Frame hello{.type = FrameType::kHello};
  AppendLittleEndian(hello.payload, epoch);
  hello.payload.resize(17);
  return hello;
}

std::string Wire(const std::vector<Frame>& frames) {
  std::string wire;
  for (const Frame& frame : frames) AppendFrame(wire, frame);
  return wire;
}

std::vector<Frame> Decode(std::string_view wire, size_t piece) {
  FrameDecoder decoder;
  std::vector<Frame> frames;
  for (size_t at = 0; at < wire.size(); at += piece) {
    decoder.Feed(wire.substr(at, piece));
    while (auto frame = decoder.Next()) frames.push_back(CopyOf(*frame));
  }
  return frames;
}

TEST(FrameDecoder, FindsAHelloAfterAFrameCutAtAnyByte) {
  const Frame data{.type = FrameType::kData, .ack = ~0ULL, .stream = ~0U, .payload = Noise(40, 1)};
  const std::string cut = Wire({data});
  for (size_t kept = 0; kept < cut.size(); ++kept) {
    for (const size_t piece : {1, 7, 1000}) {
      const std::string wire =
          Wire({HelloFrame(1)}) + cut.substr(0, kept) + Wire({HelloFrame(2), data});
      EXPECT_THAT(Decode(wire, piece), ElementsAre(HelloFrame(1), HelloFrame(2), data)) << kept;
    }
  }
}

TEST(FrameDecoder, FindsAHelloAfterAnyGarbage) {
  CheckProperty([](const std::string& garbage) {
    const std::string wire = Wire({HelloFrame(1)}) + garbage + Wire({HelloFrame(2)});
    RC_ASSERT(Decode(wire, *rc::gen::inRange(1, 64)).back() == HelloFrame(2));
  });
}

// Carries at most `budget` bytes, so the last frame is usually cut short.
Task<> Relay(Stream& from, Stream& to, size_t budget) {
  for (std::string bytes; budget > 0 && !(bytes = co_await from.Read()).empty();) {
    bytes.resize(std::min(bytes.size(), budget));
    budget -= bytes.size();
    co_await to.Write(bytes);
  }
}

Task<> EchoStreams(Link& link) {
  TaskSet echoes;
  for (;;) {
    echoes.Spawn([stream = co_await link.Accept()]() -> Task<> {
      co_await Failure(Copy(*stream, *stream));
    });
  }
}

// The guest's side keeps one channel throughout, as virtio-serial does.
class LinkTest : public testing::Test {
 protected:
  LinkTest() { StartGuest(); }

  void StartGuest() {
    guest_tasks_.Cancel();
    auto [near, far] = SocketPair();
    port_ = std::make_unique<FdStream>(std::move(near));
    guest_channel_ = std::make_unique<FdStream>(std::move(far));
    guest_ = std::make_unique<Link>(Link::Side::kResponder, 4);
    guest_tasks_.Spawn(Discard(Failure(guest_->Serve(*guest_channel_))));
    guest_tasks_.Spawn(Discard(Failure(EchoStreams(*guest_))));
  }

  // Connects a host, and cuts the channel once either direction has carried `budget` bytes.
  Task<> Attach(Link& host, size_t budget = SIZE_MAX) {
    auto [near, far] = SocketPair();
    FdStream channel(std::move(near));
    FdStream cable(std::move(far));
    co_await Race(host.Serve(channel), Relay(cable, *port_, budget), Relay(*port_, cable, budget));
  }

  static Task<std::string> Echo(Link& host, std::string data) {
    const auto stream = host.Open();
    std::optional<std::string> echoed;
    const auto send = [&]() -> Task<> {
      co_await stream->Write(data);
      stream->CloseWrite();
    };
    co_await All(send(), StoreResult(ReadToEnd(*stream, SIZE_MAX), echoed));
    co_return *echoed;
  }

  std::unique_ptr<FdStream> port_;
  std::unique_ptr<FdStream> guest_channel_;
  std::unique_ptr<Link> guest_;
  Link host_{Link::Side::kInitiator, 0};
  TaskSet guest_tasks_;
  TaskSet host_tasks_;
};

TEST_F(LinkTest, DeliversEveryByteOnceThoughTheChannelIsCutMidFrame) {
  int cuts = 0;
  host_tasks_.Spawn([&]() -> Task<> {
    for (std::mt19937 random(7);; ++cuts) co_await Attach(host_, random() % 700'000);
  });
  const std::string first = Noise(6_MiB, 1);
  const std::string second = Noise(1_MiB, 2);
  std::optional<std::string> first_echo;
  std::optional<std::string> second_echo;
  Await(All(StoreResult(Echo(host_, first), first_echo),
            StoreResult(Echo(host_, second), second_echo)));
  EXPECT_TRUE(first_echo == first);
  EXPECT_TRUE(second_echo == second);
  EXPECT_GT(cuts, 15);
}

TEST_F(LinkTest, ANewHostStartsAnEpochMidFrameAndResetsOldStreams) {
  const auto old_stream = guest_->Open();
  const auto upload = host_.Open();
  Await(upload->Write(Noise(100_KiB, 3)));
  Await(Attach(host_, 50_KiB));

  Link successor(Link::Side::kInitiator, 0);
  host_tasks_.Spawn(Attach(successor));
  EXPECT_EQ(Await(Echo(successor, "fresh")), "fresh");
  EXPECT_THAT(ErrorOf(old_stream->Read()), HasSubstr("replaced"));
  host_tasks_.Cancel();
}

TEST_F(LinkTest, AHostThatTheGuestHasForgottenResetsItsStreamsAndCarriesOn) {
  host_tasks_.Spawn(Attach(host_));
  const auto stream = host_.Open();
  Await(stream->Write("x"));
  ASSERT_EQ(Await(stream->Read()), "x");

  host_tasks_.Cancel();
  StartGuest();
  host_tasks_.Spawn(Attach(host_));
  EXPECT_THAT(ErrorOf(stream->Read()), HasSubstr("replaced"));
  EXPECT_EQ(Await(Echo(host_, "again")), "again");
}

TEST_F(LinkTest, AStalledStreamStopsItsWriterButNoOtherStream) {
  host_tasks_.Spawn(Attach(host_));
  const auto stalled = host_.Open();
  size_t written = 0;
  TaskSet writer;
  writer.Spawn([&]() -> Task<> {
    for (const std::string block(4_KiB, 'x');; written += block.size())
      co_await stalled->Write(block);
  });
  EXPECT_EQ(Await(Echo(host_, std::string(4_MiB, 'y'))).size(), 4_MiB);
  EXPECT_LE(written, 4 * Link::kStreamWindow);
}

TEST(Link, AWindowGrowsAsItIsReadButOnlyToTheLargest) {
  for (const size_t largest : {Link::kStreamWindow, Link::kLargestWindow}) {
    auto [near, far] = SocketPair();
    FdStream near_channel(std::move(near));
    FdStream far_channel(std::move(far));
    Link sender(Link::Side::kInitiator, 0, {.own = Link::kStreamWindow, .peer = largest});
    Link receiver(Link::Side::kResponder, 2, {.own = largest, .peer = Link::kStreamWindow});
    const auto out = sender.Open();
    size_t written = 0;
    TaskSet tasks;
    tasks.Spawn(sender.Serve(near_channel));
    tasks.Spawn(receiver.Serve(far_channel));
    tasks.Spawn([&]() -> Task<> {
      for (const std::string block(4_KiB, 'x');; written += block.size())
        co_await out->Write(block);
    });
    const auto in = Await(receiver.Accept());
    size_t read = 0;
    while (read < 8_MiB) read += Await(in->Read()).size();
    EXPECT_TRUE(Eventually([&] { return written - read > largest - Link::kStreamWindow / 2; }));
    EXPECT_LE(Await(in->Read()).size(), largest);
  }
}

TEST(Link, APeerMayNotGrowAWindowUnlessItIsAllowedTo) {
  auto [near, far] = SocketPair();
  FdStream near_channel(std::move(near));
  FdStream far_channel(std::move(far));
  Link sender(Link::Side::kInitiator, 0);
  Link receiver(Link::Side::kResponder, 2,
                {.own = Link::kLargestWindow, .peer = Link::kStreamWindow});
  const auto out = sender.Open();
  const std::string block(Link::kStreamWindow / 2, 'x');
  TaskSet tasks;
  tasks.Spawn(receiver.Serve(far_channel));
  tasks.Spawn(out->Write(block));
  tasks.Spawn([&]() -> Task<> { co_await ReadToEnd(*co_await receiver.Accept(), SIZE_MAX); });
  EXPECT_THAT(ErrorOf(sender.Serve(near_channel)), HasSubstr("more credit than it owed"));
}

TEST_F(LinkTest, StreamsOverTheLimitAreReset) {
  host_tasks_.Spawn(Attach(host_));
  std::vector<std::unique_ptr<Stream>> streams(5);
  for (auto& stream : streams) stream = host_.Open();
  EXPECT_THAT(ErrorOf(streams[4]->Read()), HasSubstr("closed the stream"));
  streams.clear();
  Await(Sleep(1ms));
  EXPECT_TRUE(Eventually([&] { return ErrorOf(Echo(host_, "room")) == "no error"; }));
}

std::string ErrorAfter(std::vector<Frame> frames) {
  frames.insert(frames.begin(), HelloFrame(1));
  auto [near, far] = SocketPair();
  FdStream peer(std::move(near));
  FdStream channel(std::move(far));
  Link link(Link::Side::kResponder, 1);
  TaskSet sender;
  sender.Spawn([&]() -> Task<> { co_await peer.Write(Wire(frames)); });
  return ErrorOf(link.Serve(channel));
}

TEST(Link, SaysHelloAgainIfItsFirstIsLost) {
  Link host(Link::Side::kInitiator, 0);
  Link guest(Link::Side::kResponder, 1);
  auto [ours, theirs] = SocketPair();
  FdStream host_end(std::move(ours));
  FdStream guest_end(std::move(theirs));
  TaskSet tasks;
  tasks.Spawn(host.Serve(host_end));
  Await(guest_end.Read());
  tasks.Spawn(guest.Serve(guest_end));
  tasks.Spawn(EchoStreams(guest));
  const auto stream = host.Open();
  Await(stream->Write("ping"));
  EXPECT_EQ(Await(stream->Read()), "ping");
}

TEST(Link, ClosesOnAPeerThatBreaksTheProtocol) {
  const Frame open{.type = FrameType::kOpen, .stream = 1};
  std::vector<Frame> flood(
      10, {.type = FrameType::kData, .stream = 1, .payload = std::string(32_KiB, 'x')});
  flood[0] = open;
  EXPECT_THAT(ErrorAfter(flood), HasSubstr("more than it may"));
  EXPECT_THAT(ErrorAfter({open, open}), HasSubstr("misnumbered"));
  EXPECT_THAT(ErrorAfter({{.type = FrameType::kAck, .ack = 5}}), HasSubstr("unsent"));
  EXPECT_THAT(ErrorAfter({open, {.type = FrameType::kCredit, .stream = 1, .payload = "\1\1\1\1"}}),
              HasSubstr("more credit"));

  std::vector<Frame> unanswered(70'000, {.type = FrameType::kOpen, .stream = 3});
  unanswered[0] = open;
  EXPECT_THAT(ErrorAfter(unanswered), HasSubstr("acknowledges nothing"));
}

}  // namespace
}  // namespace bulkhead
