// Signal is the one way a coroutine waits; timers, sockets and locks are built on it.
//
// Notifying never runs a waiter on the spot. It queues the waiter for the loop, so no object is
// re-entered or destroyed in the middle of one of its own methods.
#pragma once

#include <coroutine>

namespace bulkhead {

// A suspended coroutine, as a node in a ring. It leaves the ring when its frame is destroyed.
class [[nodiscard]] Waiter {
 public:
  explicit Waiter(Waiter* ring = nullptr) : ring_(ring) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { Leave(); }

  bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> handle) noexcept {
    handle_ = handle;
    Enter(*ring_);
  }
  void await_resume() const noexcept {}

 private:
  friend class Signal;

  void Leave() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }
  void Enter(Waiter& ring) {
    Leave();
    previous_ = ring.previous_;
    next_ = &ring;
    previous_->next_ = ring.previous_ = this;
  }

  Waiter* ring_;
  Waiter* previous_ = this;
  Waiter* next_ = this;
  std::coroutine_handle<> handle_;
};

// A condition variable: `while (!condition) co_await changed.Wait();`
class Signal {
 public:
  Waiter Wait() { return Waiter(&ring_); }
  // Wakes those who are waiting now, in the order they came.
  void Notify();
  bool awaited() const { return ring_.next_ != &ring_; }

 private:
  friend class Loop;

  void MoveWaitersTo(Signal& other) {
    while (awaited()) ring_.next_->Enter(other.ring_);
  }
  void ResumeWaiters() {
    while (awaited()) {
      Waiter* const waiter = ring_.next_;
      waiter->Leave();
      waiter->handle_.resume();
    }
  }

  Waiter ring_;
};

// Lets other coroutines run.
Waiter Yield();

}  // namespace bulkhead
