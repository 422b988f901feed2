// Shares a server's connections and memory among its clients.
//
// Timeouts alone cannot: a client that sends a byte now and then never runs into one. So when
// either is short, whoever has kept the server waiting longest is dropped. A client for which the
// server itself is at work is never dropped.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/async/sync.h"
#include "base/bytes.h"
#include "base/clock.h"

namespace bulkhead {

class Crowd {
 public:
  struct Limits {
    size_t connections = 4096;
    size_t bytes = 512_MiB;  // Of messages that are partly received or partly sent.
    Duration stall = 60s;    // Without any progress in the middle of a message.
    Duration grace = 1s;     // Nobody is dropped for a shorter wait.
  };

  class Seat;

  // A time in which the server waits for one client to send or take a message.
  class Wait {
   public:
    Wait(const Wait&) = delete;
    ~Wait();

    // Says how much memory the message takes now.
    void Hold(size_t bytes);
    // Ends when the message may grow.
    Task<> AwaitRoom();

   private:
    friend class Crowd;
    friend class Seat;

    explicit Wait(Seat& seat);

    Seat& seat_;
    const Time since_ = Now();
    size_t held_ = 0;
    std::list<Wait*>::iterator place_;
  };

  // One connection's.
  class Seat {
   public:
    explicit Seat(Crowd& crowd) : crowd_(crowd) { ++crowd_.seated_; }
    Seat(const Seat&) = delete;
    ~Seat();

    [[nodiscard]] Wait AwaitClient() { return Wait(*this); }
    // Counts the request that is under way against its owner. Throws kExhausted if that one has
    // three times as many as there is room left for, so that however few the owners, some is left.
    void ChargeTo(const std::string& owner);
    void Discharge();
    // Once this ends, the connection must be closed.
    Task<> Lost() { return lost_.Wait(); }
    Duration stall_limit() const { return crowd_.limits_.stall; }

   private:
    friend class Crowd;
    friend class Wait;

    Crowd& crowd_;
    Event lost_;
    std::string owner_;
  };

  explicit Crowd(Limits limits) : limits_(limits) {}

  // Waits until there is a seat, or one can be freed.
  Task<std::unique_ptr<Seat>> Admit();

 private:
  bool IsOverdue(const Wait& wait) const { return Now() - wait.since_ >= limits_.grace; }
  void ShedMemory(const Wait& spared);

  const Limits limits_;
  size_t seated_ = 0;
  size_t held_ = 0;
  size_t charged_ = 0;
  std::map<std::string, size_t> charges_;  // By owner.
  std::list<Wait*> waits_;                 // The longest first.
};

}  // namespace bulkhead
