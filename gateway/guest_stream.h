// One connection of a guest. It reads one chunk ahead, and so notices a guest that has gone while
// the gateway is waiting for an origin.
#pragma once

#include "base/clock.h"
#include "base/link/message_stream.h"
#include "gateway/policy/grants.h"

namespace bulkhead::gateway {

class GuestStream final : public Stream {
 public:
  explicit GuestStream(std::unique_ptr<Stream> stream);

  // Comes first. Throws a Refusal if the guest names no valid destination.
  Task<Destination> ReadDestination();
  // Must be running for the rest to work. Ends when the guest resets the stream, or when nothing
  // has moved for that long.
  Task<> Watch(Duration idle_timeout);

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  void CloseWrite() override { messages_.stream().CloseWrite(); }
  // The next Read returns these bytes first.
  void PutBack(const std::string& bytes) { ahead_.insert(0, bytes); }

 private:
  Task<> ReadAhead();
  Task<> FallIdle(Duration timeout);

  MessageStream messages_;
  std::string ahead_;
  bool ended_ = false;
  Time last_moved_ = Now();
  Signal filled_;
  Signal emptied_;
  Signal hung_up_;
};

}  // namespace bulkhead::gateway
