#include "worker/vmm/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace bulkhead {
namespace {

constexpr uint64_t kHostPageBytes = 4_KiB;

Fd Sealed(Fd file) {
  Checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
          "seal a memory file");
  return file;
}

uint64_t FindMapping(pid_t process, ino_t inode) {
  const std::string maps = ReadFile(Format("/proc/{}/maps", process), 64_MiB);
  for (const std::string_view line : Split(maps, '\n')) {
    const auto fields = Split(line, ' ');  // start-end rights offset device inode ... name
    uint64_t start = 0;
    if (fields.size() > 5 && ParseNumber<ino_t>(fields[4]) == inode &&
        line.find("/memfd:") != line.npos &&
        std::from_chars(line.begin(), line.end(), start, 16).ec == std::errc()) {
      return start;
    }
  }
  Fail(Code::kInternal, "the VMM has not mapped its guest's memory");
}

// A page that a private mapping has written is no longer its file's.
std::vector<Extent> WrittenPages(int pagemap, uint64_t base, uint64_t size) {
  constexpr uint64_t kPresent = 1ULL << 63;
  constexpr uint64_t kSwapped = 1ULL << 62;
  constexpr uint64_t kOfAFile = 1ULL << 61;
  const uint64_t count = size / kHostPageBytes;
  const std::string entries = ReadAt(pagemap, base / kHostPageBytes * 8, count * 8);
  if (entries.size() != count * 8) Fail(Code::kInternal, "the VM went away as it was read");
  std::vector<Extent> extents;
  for (uint64_t page = 0; page < count; ++page) {
    const auto entry = ReadLittleEndian<uint64_t>(std::string_view(entries).substr(page * 8));
    if (!(entry & (kPresent | kSwapped)) || (entry & kOfAFile)) continue;
    const uint64_t offset = page * kHostPageBytes;
    if (extents.empty() || extents.back().offset + extents.back().length != offset)
      extents.push_back({offset, 0});
    extents.back().length += kHostPageBytes;
  }
  return extents;
}

}  // namespace

Fd NewMemoryFile(std::string_view contents) {
  Fd file(Checked(memfd_create("bulkhead", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a memory file"));
  WriteAll(file.get(), contents);
  Checked(lseek(file.get(), 0, SEEK_SET), "seek");
  return file;
}

Fd SealedCopy(const Path& file) {
  Fd copy = NewMemoryFile();
  CopySparse(OpenFile(file, O_RDONLY).get(), copy.get());
  return Sealed(std::move(copy));
}

Fd SealedZeros(uint64_t size) {
  Fd file = NewMemoryFile();
  SetFileSize(file, size);
  return Sealed(std::move(file));
}

ino_t InodeOf(int fd) {
  struct stat status{};
  Checked(fstat(fd, &status), "inspect a file");
  return status.st_ino;
}

GuestMemory MappedMemory(pid_t process, ino_t inode, uint64_t size) {
  const uint64_t base = FindMapping(process, inode);
  const SharedFd pagemap = Share(OpenFile(Format("/proc/{}/pagemap", process), O_RDONLY));
  return {Share(OpenFile(Format("/proc/{}/mem", process), O_RDWR)), base,
          [=] { return WrittenPages(pagemap->get(), base, size); }};
}

}  // namespace bulkhead
