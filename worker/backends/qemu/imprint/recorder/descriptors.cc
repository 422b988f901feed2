#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cstdlib>
#include <span>
#include <string_view>

#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/imprint/require.h"
#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead::imprint {
namespace {

struct OpenFile {
  enum Kind { kInherited, kAccepted, kNamed, kEvents, kSignals, kEmptyEpoll };

  int number;
  int flags;
  Kind kind;
  uint64_t detail;  // By kind: a descriptor, a listener, an offset, a count, or a set of signals.
  std::array<char, 128> name;
};

constexpr int kMostFiles = 128;

std::array<struct stat, kInheritedFds> inheritance;
std::array<OpenFile, kMostFiles> files;
size_t file_count;

// Empty if it has none.
std::array<char, sizeof(sockaddr_un)> SocketAddress(int socket) {
  std::array<char, sizeof(sockaddr_un)> address{};
  socklen_t size = address.size();
  getsockname(socket, reinterpret_cast<sockaddr*>(address.data()), &size);
  return size > sizeof(sa_family_t) ? address : decltype(address){};
}

std::optional<int> ListenerOf(int socket) {
  const auto address = SocketAddress(socket);
  for (int listener = 0; address != decltype(address){} && listener < kInheritedFds; ++listener) {
    if (listener != socket && SocketAddress(listener) == address) return listener;
  }
  return std::nullopt;
}

std::optional<uint64_t> Detail(int number, const char* label) {
  std::array<char, 64> path{};
  snprintf(path.data(), path.size(), "/proc/self/fdinfo/%d", number);
  const char* found = strstr(ReadProc(path.data()), label);
  if (!found) return std::nullopt;
  return strtoull(found + strlen(label), nullptr, 16);
}

OpenFile Describe(int number) {
  OpenFile file{.number = number, .flags = fcntl(number, F_GETFL)};
  std::array<char, 64> link{};
  snprintf(link.data(), link.size(), "/proc/self/fd/%d", number);
  struct stat status{};
  Require(readlink(link.data(), file.name.data(), file.name.size() - 1) > 0 &&
              fstat(number, &status) == 0,
          "inspect a descriptor");
  const std::string_view name = file.name.data();
  const auto as = [&](OpenFile::Kind kind, uint64_t detail) {
    file.kind = kind;
    file.detail = detail;
    return file;
  };
  if (const auto count = Detail(number, "eventfd-count:")) return as(OpenFile::kEvents, *count);
  if (const auto set = Detail(number, "sigmask:")) return as(OpenFile::kSignals, *set);
  if (name.ends_with("[eventpoll]") && !Detail(number, "tfd:")) return as(OpenFile::kEmptyEpoll, 0);
  if (const auto original = InheritedAs(status.st_dev, status.st_ino))
    return as(OpenFile::kInherited, *original);
  if (const auto listener = ListenerOf(number)) return as(OpenFile::kAccepted, *listener);
  if (name.starts_with('/') && status.st_nlink > 0)
    return as(OpenFile::kNamed, lseek(number, 0, SEEK_CUR));
  Refuse("record a descriptor", file.name.data());
}

// The inherited ones wait above all that are to be made.
int Aside(uint64_t inherited) { return kMostFiles + static_cast<int>(inherited); }

int Reopen(const OpenFile& file) {
  switch (file.kind) {
    case OpenFile::kInherited:
      return dup(Aside(file.detail));
    case OpenFile::kAccepted:
      return accept(Aside(file.detail), nullptr, nullptr);
    case OpenFile::kNamed: {
      const int opened = open(file.name.data(), file.flags);
      lseek(opened, static_cast<off_t>(file.detail), SEEK_SET);
      return opened;
    }
    case OpenFile::kEvents:
      return eventfd(file.detail, 0);
    case OpenFile::kSignals:
      return static_cast<int>(syscall(SYS_signalfd4, -1, &file.detail, sizeof file.detail, 0));
    case OpenFile::kEmptyEpoll:
      return epoll_create1(0);
  }
  return -1;
}

}  // namespace

void NoteInheritance() {
  for (int number = 0; number < kInheritedFds; ++number) {
    if (fstat(number, &inheritance[number]) != 0) inheritance[number] = {};
  }
}

std::optional<int> InheritedAs(dev_t device, ino_t inode) {
  for (int number = 0; inode != 0 && number < kImprintFd; ++number) {
    if (inheritance[number].st_dev == device && inheritance[number].st_ino == inode) return number;
  }
  return std::nullopt;
}

bool IsFirstImprint(dev_t device, ino_t inode) {
  return inheritance[kImprintFd].st_dev == device && inheritance[kImprintFd].st_ino == inode;
}

void NoteDescriptors(int output) {
  file_count = 0;
  for (Numbers numbers("/proc/self/fd"); const auto number = numbers.Next();) {
    if (number == numbers.fd() || number == output || number == kFaultsFd || number == kKeptFd)
      continue;
    if (number >= kMostFiles) Refuse("record the descriptors", "there are too many");
    files[file_count++] = Describe(*number);
  }
}

void ReopenDescriptors() {
  NoteInheritance();
  for (int number = 0; number < kInheritedFds; ++number) {
    dup2(number, Aside(number));
    if (number != STDERR_FILENO) close(number);
  }
  for (const OpenFile& file : std::span(files.data(), file_count)) {  // In rising order.
    const int opened = Reopen(file);
    Require(opened >= 0 && dup2(opened, file.number) >= 0, file.name.data());
    if (opened != file.number) close(opened);
    fcntl(file.number, F_SETFL, file.flags);
  }
  for (int number = 0; number < kInheritedFds; ++number) close(Aside(number));
}

}  // namespace bulkhead::imprint
