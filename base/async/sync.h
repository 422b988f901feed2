// Ways for coroutines to hand each other values and turns.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/async/signal.h"
#include "base/async/task.h"

namespace bulkhead {

// Something that happens once.
class Event {
 public:
  void Set() {
    set_ = true;
    changed_.Notify();
  }
  bool is_set() const { return set_; }
  Task<> Wait() {
    while (!set_) co_await changed_.Wait();
  }

 private:
  bool set_ = false;
  Signal changed_;
};

// A value, or an error, for one taker. Only the first outcome counts.
template <class T>
class Promise {
 public:
  void Resolve(T value) {
    if (!settled_.is_set()) value_.emplace(std::move(value));
    settled_.Set();
  }
  void Reject(std::exception_ptr error) {
    if (!settled_.is_set()) error_ = std::move(error);
    settled_.Set();
  }
  Task<T> Take() {
    co_await settled_.Wait();
    if (error_) std::rethrow_exception(error_);
    co_return std::move(*value_);
  }

 private:
  std::optional<T> value_;
  std::exception_ptr error_;
  Event settled_;
};

// A first-in, first-out queue. Its producers see to it that it stays bounded.
template <class T>
class Mailbox {
 public:
  void Push(T value) {
    values_.push_back(std::move(value));
    filled_.Notify();
  }
  Task<T> Pop() {
    while (values_.empty()) co_await filled_.Wait();
    T value = std::move(values_.front());
    values_.pop_front();
    co_return value;
  }
  size_t size() const { return values_.size(); }

 private:
  std::deque<T> values_;
  Signal filled_;
};

// Lets a limited number of coroutines proceed; with one permit it is a mutex.
class Semaphore {
 public:
  struct Release {
    void operator()(Semaphore* semaphore) const {
      ++semaphore->permits_;
      semaphore->released_.Notify();
    }
  };
  using Permit = std::unique_ptr<Semaphore, Release>;

  explicit Semaphore(size_t permits) : permits_(permits) {}

  Task<Permit> Acquire() {
    while (permits_ == 0) co_await released_.Wait();
    --permits_;
    co_return Permit(this);
  }
  size_t available() const { return permits_; }

 private:
  size_t permits_;
  Signal released_;
};

}  // namespace bulkhead
