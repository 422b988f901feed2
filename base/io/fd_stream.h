// A descriptor on the event loop.
#pragma once

#include <memory>

#include "base/async/signal.h"
#include "base/io/fd.h"
#include "base/io/stream.h"

namespace bulkhead {

// Makes the descriptor non-blocking, and owns it.
class FdStream final : public Stream {
 public:
  explicit FdStream(Fd fd);
  ~FdStream() override;

  Task<std::string> Read() override;
  Task<> Write(std::string_view bytes) override;
  void CloseWrite() override;

  // What can be read without waiting: none at the end, and nothing if more may come.
  std::optional<std::string> ReadNow();

  // For other system calls on the descriptor, after they return EAGAIN. May wake in vain.
  Waiter Readable();
  Waiter Writable();
  int fd() const { return fd_.get(); }

 private:
  struct Poller;
  Poller& poller();

  Fd fd_;
  std::unique_ptr<Poller> poller_;
  int reads_without_waiting_ = 0;
};

struct Pipe {
  Pipe();
  Fd reader;
  Fd writer;
};

}  // namespace bulkhead
