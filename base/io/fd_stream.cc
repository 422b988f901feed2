#include "base/io/fd_stream.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include "base/async/loop.h"
#include "base/async/uv_handle.h"
#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {

// Keeps watching an event until it comes with nobody waiting, which spares a busy stream two
// system calls per wait.
struct FdStream::Poller {
  explicit Poller(int fd) {
    auto fresh = std::make_unique<uv_poll_t>();
    if (const int error = uv_poll_init(Loop::uv(), fresh.get(), fd)) {
      FailWithErrno("watch a descriptor", -error);
    }
    handle.reset(fresh.release());
    handle->data = this;
  }

  void Watch(int wanted) {
    if (wanted == watched) return;
    watched = wanted;
    uv_poll_start(handle.get(), watched, [](uv_poll_t* ready, int status, int events) {
      static_cast<Poller*>(ready->data)->Deliver(status < 0, events);
    });
  }

  void Deliver(bool failed, int events) {
    if (failed) watched = 0;  // libuv has stopped watching; the next call finds the error.
    for (auto [event, signal] : {std::pair{UV_READABLE, &readable}, {UV_WRITABLE, &writable}}) {
      if (!failed && !(events & event)) continue;
      if (!signal->awaited()) Watch(watched & ~event);
      signal->Notify();
    }
  }

  UvHandle<uv_poll_t> handle;
  int watched = 0;
  Signal readable;
  Signal writable;
};

FdStream::FdStream(Fd fd) : fd_(std::move(fd)) {
  int on = 1;
  Checked(ioctl(fd_.get(), FIONBIO, &on), "make a descriptor non-blocking");
}

FdStream::~FdStream() = default;

FdStream::Poller& FdStream::poller() {
  if (!poller_) poller_ = std::make_unique<Poller>(fd_.get());
  return *poller_;
}

Waiter FdStream::Readable() {
  poller().Watch(poller().watched | UV_READABLE);
  return poller().readable.Wait();
}

Waiter FdStream::Writable() {
  poller().Watch(poller().watched | UV_WRITABLE);
  return poller().writable.Wait();
}

std::optional<std::string> FdStream::ReadNow() {
  static std::array<char, 64_KiB> buffer;
  const ssize_t count = read(fd_.get(), buffer.data(), buffer.size());
  if (count >= 0) return std::string(buffer.data(), count);
  if (errno == EAGAIN) return std::nullopt;
  Fail(Code::kUnavailable, "cannot read: {}", std::generic_category().message(errno));
}

Task<std::string> FdStream::Read() {
  // A peer that always has more to say must not keep the loop to itself.
  if (++reads_without_waiting_ % 4 == 0) co_await Yield();
  for (;; reads_without_waiting_ = 0) {
    if (auto bytes = ReadNow()) co_return std::move(*bytes);
    co_await Readable();
  }
}

Task<> FdStream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t count = write(fd_.get(), bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      co_await Writable();
    } else {
      Fail(Code::kUnavailable, "cannot write: {}", std::generic_category().message(errno));
    }
  }
}

void FdStream::CloseWrite() {
  if (shutdown(fd_.get(), SHUT_WR) == 0 || errno != ENOTSOCK) return;
  poller_.reset();  // A pipe has only the one direction.
  fd_ = Fd();
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  Checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  reader = Fd(ends[0]);
  writer = Fd(ends[1]);
}

}  // namespace bulkhead
