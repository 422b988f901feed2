#include "base/io/unix_stream.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.h"

namespace bulkhead {
namespace {

// The arguments of sendmsg and recvmsg, with room for one descriptor.
struct Envelope {
  Envelope(const char* data, size_t size) : bytes{const_cast<char*>(data), size} {}

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &bytes,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
};

void RequireWouldBlock(std::string_view action) {
  if (errno == EAGAIN) return;
  Fail(Code::kUnavailable, "cannot {}: {}", action, std::generic_category().message(errno));
}

}  // namespace

Task<std::string> UnixStream::Read() {
  for (;; co_await socket_.Readable()) {
    static std::array<char, 16384> buffer;
    Envelope envelope(buffer.data(), buffer.size());
    const ssize_t count = recvmsg(socket_.fd(), &envelope.header, MSG_CMSG_CLOEXEC);
    if (count < 0) {
      RequireWouldBlock("read");
      continue;
    }
    if (cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
      incoming_ = Fd(number);
    }
    co_return std::string(buffer.data(), count);
  }
}

Task<> UnixStream::Write(std::string_view bytes) {
  while (outgoing_ && !bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const int number = outgoing_.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
    if (const ssize_t count = sendmsg(socket_.fd(), &envelope.header, MSG_NOSIGNAL); count >= 0) {
      bytes.remove_prefix(count);
      outgoing_ = Fd();
    } else {
      RequireWouldBlock("write");
      co_await socket_.Writable();
    }
  }
  co_await socket_.Write(bytes);
}

}  // namespace bulkhead
