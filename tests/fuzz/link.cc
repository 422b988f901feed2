// The frame decoder, and the host's end of a link, against a guest that writes anything.
#include "base/link/link.h"

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/task_set.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/frames.h"

namespace bulkhead {
namespace {

std::vector<Frame> Decode(std::string_view wire, size_t piece) {
  FrameDecoder decoder;
  std::vector<Frame> frames;
  for (size_t at = 0; at < wire.size(); at += piece) {
    decoder.Feed(wire.substr(at, piece));
    while (const auto frame = decoder.Next()) frames.push_back(CopyOf(*frame));
  }
  return frames;
}

// Answers the host's hello properly first, or nothing after it would be heeded.
class Guest final : public ScriptedStream {
 public:
  using ScriptedStream::ScriptedStream;

  Task<std::string> Read() override {
    if (std::exchange(greeted_, true)) co_return co_await ScriptedStream::Read();
    while (written.empty()) co_await Yield();
    co_return written;
  }

 private:
  bool greeted_ = false;
};

Task<> EchoStreams(Link& link) {
  TaskSet echoes;
  for (;;) {
    echoes.Spawn(
        [stream = co_await link.Accept()] { return Discard(Failure(Copy(*stream, *stream))); });
  }
}

}  // namespace

void Fuzz(std::string_view input, size_t piece) {
  const std::string wire = std::string(kHelloMarker).append(input);
  Insist(Decode(wire, piece) == Decode(wire, wire.size()),
         "frames are the same however they arrive");

  Guest guest(input, piece);
  Link link(Link::Side::kInitiator, 4);
  Loop::Run(Failure(Race(link.Serve(guest), EchoStreams(link))));
  std::string rewritten;
  for (const Frame& frame : Decode(guest.written, guest.written.size()))
    AppendFrame(rewritten, frame);
  Insist(rewritten == guest.written, "the host writes only whole frames");
}

}  // namespace bulkhead
