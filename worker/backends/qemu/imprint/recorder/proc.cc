#include <dirent.h>
#include <fcntl.h>

#include <cstdlib>

#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/imprint/require.h"

namespace bulkhead::imprint {

const char* ReadProc(const char* path) {
  static std::array<char, 4 << 20> text;
  const int file = open(path, O_RDONLY);
  Require(file >= 0, path);
  size_t size = 0;
  while (const ssize_t count = read(file, &text[size], text.size() - 1 - size)) {
    Require(count > 0, path);
    size += count;
  }
  if (size == text.size() - 1) Refuse(path, "it is too long");
  close(file);
  text[size] = '\0';
  return text.data();
}

Numbers::Numbers(const char* folder) : fd_(open(folder, O_RDONLY | O_DIRECTORY)) {
  Require(fd_ >= 0, folder);
}

Numbers::~Numbers() { close(fd_); }

std::optional<int> Numbers::Next() {
  for (;;) {
    if (next_ == size_) {
      next_ = 0;
      size_ = getdents64(fd_, entries_, sizeof entries_);
      Require(size_ >= 0, "list a folder of /proc");
      if (size_ == 0) return std::nullopt;
    }
    const auto* entry = reinterpret_cast<const dirent64*>(entries_ + next_);
    next_ += entry->d_reclen;
    if (entry->d_name[0] != '.') return strtol(entry->d_name, nullptr, 10);
  }
}

}  // namespace bulkhead::imprint
