// How much of a tenant's queue a dispatcher holds. The backlog stays in JetStream, for whichever
// dispatcher gets to it.
//
// Only the head of the queue waits for room here. But a job that waits for something of its own,
// such as a large VM, steps aside, so that those behind it can run.
#pragma once

#include <array>

#include "base/async/sync.h"
#include "base/bytes.h"

namespace bulkhead {

class QueueWindow {
 public:
  // A job's place in it, until the job has room on a worker.
  class Turn {
   public:
    Turn(QueueWindow& window, Semaphore::Permit head) : window_(window), head_(std::move(head)) {}
    Turn(const Turn&) = delete;
    ~Turn() { End(); }

    // Does nothing if too many have. `bytes` is the memory that the job holds.
    void StepAside(size_t bytes) {
      bytes += kBytesPerJob;
      if (!head_ || window_.aside_ + bytes > kMostAside || window_.all_aside_ + bytes > kMostOfAll)
        return;
      head_.reset();
      aside_ = bytes;
      window_.aside_ += bytes;
      window_.all_aside_ += bytes;
    }

    void End() {
      head_.reset();
      window_.aside_ -= aside_;
      window_.all_aside_ -= std::exchange(aside_, 0);
    }

   private:
    QueueWindow& window_;
    Semaphore::Permit head_;
    size_t aside_ = 0;
  };

  // These count the bytes of jobs that have stepped aside: the tenant's, and all of a dispatcher's.
  QueueWindow(size_t& aside, size_t& all_aside) : aside_(aside), all_aside_(all_aside) {}

  // Another of the same tenant.
  QueueWindow Sibling() const { return {aside_, all_aside_}; }

  Task<std::unique_ptr<Turn>> NextTurn() {
    co_return std::make_unique<Turn>(*this, co_await head_.Acquire());
  }
  size_t free_turns() const { return head_.available(); }

  // Ends once no job is at its head.
  Task<> Drain() {
    std::array<Semaphore::Permit, kHead> all;
    for (Semaphore::Permit& each : all) each = co_await head_.Acquire();
  }

 private:
  static constexpr size_t kHead = 32;
  static constexpr size_t kBytesPerJob = 16_KiB;
  static constexpr size_t kMostAside = 16_MiB;
  static constexpr size_t kMostOfAll = 128_MiB;

  Semaphore head_{kHead};
  size_t& aside_;
  size_t& all_aside_;
};

}  // namespace bulkhead
