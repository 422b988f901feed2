#include "base/io/unix_stream.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"

namespace bulkhead {
namespace {

constexpr size_t kMostEnclosed = 4;

// The arguments of sendmsg and recvmsg.
struct Envelope {
  Envelope(const char* data, size_t size, size_t descriptors)
      : bytes{const_cast<char*>(data), size} {
    header.msg_controllen = CMSG_LEN(descriptors * sizeof(int));
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostEnclosed * sizeof(int))> control{};
  msghdr header{.msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control.data()};
};

void RequireWouldBlock(std::string_view action) {
  if (errno == EAGAIN) return;
  Fail(Code::kUnavailable, "cannot {}: {}", action, std::generic_category().message(errno));
}

}  // namespace

Task<std::string> UnixStream::Read() {
  for (;; co_await socket_.Readable()) {
    static std::array<char, 16384> buffer;
    Envelope envelope(buffer.data(), buffer.size(), 1);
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

void UnixStream::Enclose(Fd descriptor) {
  if (outgoing_.size() == kMostEnclosed)
    Fail(Code::kInternal, "too many descriptors for one message");
  if (descriptor) outgoing_.push_back(std::move(descriptor));
}

Task<> UnixStream::Write(std::string_view bytes) {
  while (!outgoing_.empty() && !bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size(), outgoing_.size());
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = envelope.header.msg_controllen;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::array<int, kMostEnclosed> numbers{};
    std::ranges::transform(outgoing_, numbers.begin(), &Fd::get);
    std::memcpy(CMSG_DATA(rights), numbers.data(), outgoing_.size() * sizeof(int));
    if (const ssize_t count = sendmsg(socket_.fd(), &envelope.header, MSG_NOSIGNAL); count >= 0) {
      bytes.remove_prefix(count);
      outgoing_.clear();
    } else {
      RequireWouldBlock("write");
      co_await socket_.Writable();
    }
  }
  co_await socket_.Write(bytes);
}

}  // namespace bulkhead
