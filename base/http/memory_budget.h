// Shares a fixed amount of memory among a server's requests. Whatever is large is reserved before
// it is loaded, and waits its turn if there is no room.
//
// The tenant that holds least goes first. Room is made for it by dropping clients that have stopped
// sending or reading, and after a while by dropping those of a tenant that is crowding it out.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/async/sync.h"
#include "base/clock.h"

namespace bulkhead {

class Reservation;

// One connection, as a budget sees it.
struct MemoryHolder {
  std::string tenant;              // Empty until a request has shown whose it is.
  std::optional<Time> idle_since;  // Its last progress, while the server waits for it.
  Event dropped;                   // The connection must then be closed.
};

class MemoryBudget {
 public:
  struct Limits {
    size_t bytes;
    Duration grace;           // A holder that has been idle for longer is stalled.
    Duration timeout;         // For a reservation's turn.
    size_t queue = SIZE_MAX;  // How many may wait. A tenant gets three quarters of the places.
  };

  explicit MemoryBudget(Limits limits) : limits_(limits) {}

  size_t used() const { return used_; }

 private:
  friend class Reservation;

  // Small ones first, so that a tenant can always look up or cancel its own work; then by age.
  using Rank = std::pair<bool, uint64_t>;

  struct Tenant {
    size_t held = 0;
    uint64_t served_at = 0;                         // By the count that numbers reservations.
    std::map<uint64_t, Reservation*> reservations;  // By age.
    std::map<Rank, Reservation*> queue;
  };

  Reservation* Next() const;
  void WakeNext() const;
  void MakeRoom(const Reservation& next);
  void Shed();
  template <class Predicate>
  void Evict(size_t target, Predicate may_drop);
  void BreakDeadlock(const Reservation& next);
  void ReturnFreedPages();

  const Limits limits_;
  size_t used_ = 0;
  size_t recent_peak_ = 0;
  size_t waiting_ = 0;
  uint64_t serial_ = 0;
  std::map<std::string, Tenant> tenants_;
};

// What a request's reservations are drawn on. It may outlive the connection and the server.
struct MemoryAccount {
  std::shared_ptr<MemoryBudget> budget;
  std::shared_ptr<MemoryHolder> holder;
};

// An amount of memory, which is given back when this is destroyed. It begins empty.
class Reservation {
 public:
  // Any holder may be dropped while the server waits for it. Work that a guest can draw out for as
  // long as it likes must be revocable: its holder may then be dropped at other times too.
  enum Terms { kFirm, kRevocable };

  explicit Reservation(MemoryAccount account, Terms terms = kFirm);
  Reservation(const Reservation&) = delete;
  ~Reservation();

  // To this much in all. kExhausted if its turn does not come, and kTooLarge if it never could.
  Task<> Grow(size_t bytes);
  // The same, if it need not wait.
  bool TryGrow(size_t bytes);
  // For less, or for what is in memory already. Too much of that drops holders at once.
  void Set(size_t bytes);
  size_t bytes() const { return bytes_; }

 private:
  friend class MemoryBudget;

  MemoryBudget& budget() const { return *account_.budget; }
  MemoryHolder& holder() const { return *account_.holder; }
  bool Fits(size_t bytes) const;
  // What its tenant holds beside it.
  size_t rest_of_tenant() const { return tenant_->second.held - bytes_; }

  const MemoryAccount account_;
  const Terms terms_;
  const uint64_t serial_;
  const std::map<std::string, MemoryBudget::Tenant>::iterator tenant_;
  size_t bytes_ = 0;

  // While it waits.
  size_t wanted_ = 0;
  Time asked_at_;
  bool refused_ = false;
  Signal turn_;
};

}  // namespace bulkhead
