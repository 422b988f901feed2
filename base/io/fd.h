#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace bulkhead {

// Owns a file descriptor. Every descriptor is opened close-on-exec; see Command::fds.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// For work on another thread, which may outlast whoever asked for it.
using SharedFd = std::shared_ptr<const Fd>;
inline SharedFd Share(Fd fd) { return std::make_shared<const Fd>(std::move(fd)); }

}  // namespace bulkhead
