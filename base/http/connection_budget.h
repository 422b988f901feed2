// Shares a server's connections and memory among its clients.
//
// Timeouts alone cannot: a client that sends a byte now and then never runs into one. So when
// connections are short, whoever has kept the server waiting longest is dropped. A client for which
// the server itself is at work keeps its connection. memory_budget.h has the rules for memory.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/http/memory_budget.h"

namespace bulkhead {

class ConnectionBudget {
 public:
  struct Limits {
    size_t connections = 4096;
    // For all requests and replies. The process needs some for itself and for each connection.
    size_t bytes = 352_MiB;
    // Of those, for bodies that are not parsed yet. The rest must be enough to parse the largest.
    size_t upload_bytes = 128_MiB;
    Duration stall = 60s;  // Without any progress in the middle of a message.
    Duration grace = 1s;   // Nobody is dropped for a shorter wait.
  };

  class Share;

  // A time in which the server waits for one client to send or take a part of a message.
  class Wait {
   public:
    Wait(const Wait&) = delete;
    ~Wait();

   private:
    friend class ConnectionBudget;
    friend class Share;

    explicit Wait(Share& share);

    Share& share_;
    const Time since_ = Now();
    std::list<Wait*>::iterator place_;
  };

  // One connection's.
  class Share {
   public:
    explicit Share(ConnectionBudget& budget) : budget_(budget) { ++budget_.open_; }
    Share(const Share&) = delete;
    ~Share();

    [[nodiscard]] Wait AwaitClient() { return Wait(*this); }
    // Counts the request that is under way against its owner. Throws kExhausted if that one has
    // three times as many as there is room left for, so that however few the owners, some is left.
    void ChargeTo(const std::string& owner);
    void Discharge();
    // Once this ends, the connection must be closed.
    Task<> Lost() { return holder_->dropped.Wait(); }
    MemoryAccount memory() const { return {budget_.memory_, holder_}; }
    MemoryAccount upload_memory() const { return {budget_.upload_memory_, holder_}; }
    Duration stall_limit() const { return budget_.limits_.stall; }

   private:
    friend class ConnectionBudget;
    friend class Wait;

    ConnectionBudget& budget_;
    const std::shared_ptr<MemoryHolder> holder_ = std::make_shared<MemoryHolder>();
  };

  explicit ConnectionBudget(Limits limits);

  // Waits until there is room for a connection, or one can be dropped.
  Task<std::unique_ptr<Share>> Admit();

 private:
  bool IsOverdue(const Wait& wait) const { return Now() - wait.since_ >= limits_.grace; }

  const Limits limits_;
  std::shared_ptr<MemoryBudget> memory_;
  std::shared_ptr<MemoryBudget> upload_memory_;
  size_t open_ = 0;
  size_t charged_ = 0;
  std::map<std::string, size_t> charges_;  // By owner.
  std::list<Wait*> waits_;                 // The longest first.
};

}  // namespace bulkhead
