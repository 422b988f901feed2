#include "worker/backends/microvm/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr uint64_t kHostPageBytes = 4_KiB;

Fd Sealed(Fd file) {
  Checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
          "seal a memory file");
  return file;
}

struct Mapping {
  uint64_t address;
  Extent of_file;
  ino_t inode;
};

uint64_t FromHex(std::string_view digits) {
  uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  return value;
}

// Of the files whose paths contain `name`.
std::vector<Mapping> Mappings(pid_t process, std::string_view name) {
  std::vector<Mapping> found;
  const std::string maps = ReadFile(Format("/proc/{}/maps", process), 64_MiB);
  for (const std::string_view line : Split(maps, '\n')) {
    const auto fields = Split(line, ' ');  // start-end rights offset device inode ... path
    if (fields.size() <= 5 || line.find(name) == line.npos) continue;
    const auto [start, end] = Cut(fields[0], '-');
    found.push_back({FromHex(start),
                     {FromHex(fields[2]), FromHex(end) - FromHex(start)},
                     ParseNumber<ino_t>(fields[4]).value_or(0)});
  }
  return found;
}

template <class Predicate>
const Mapping& FindMapping(const std::vector<Mapping>& mappings, Predicate wanted) {
  const auto found = std::ranges::find_if(mappings, wanted);
  if (found == mappings.end()) Fail(Code::kInternal, "the VMM has not mapped its guest's memory");
  return *found;
}

void AddPage(std::vector<Extent>& extents, uint64_t offset) {
  if (extents.empty() || extents.back().offset + extents.back().length != offset)
    extents.push_back({offset, 0});
  extents.back().length += kHostPageBytes;
}

// Adds those from `address` on, counted from `origin`. A page that a private mapping has written is
// no longer its file's.
void ScanPagemap(int pagemap, uint64_t address, uint64_t size, uint64_t origin, PagesInUse& pages) {
  constexpr uint64_t kPresent = 1ULL << 63;
  constexpr uint64_t kSwapped = 1ULL << 62;
  constexpr uint64_t kOfAFile = 1ULL << 61;
  const uint64_t count = size / kHostPageBytes;
  const std::string entries = ReadAt(pagemap, address / kHostPageBytes * 8, count * 8);
  if (entries.size() != count * 8) Fail(Code::kInternal, "the VM went away as it was read");
  for (uint64_t page = 0; page < count; ++page) {
    const auto entry = ReadLittleEndian<uint64_t>(std::string_view(entries).substr(page * 8));
    if (entry & (kPresent | kSwapped))
      AddPage(entry & kOfAFile ? pages.read : pages.written,
              address - origin + page * kHostPageBytes);
  }
}

std::vector<Extent> WrittenPages(int pagemap, uint64_t base, uint64_t size) {
  PagesInUse pages;
  ScanPagemap(pagemap, base, size, base, pages);
  return std::move(pages.written);
}

std::vector<Extent> BlankPages(int file, const std::vector<Extent>& extents) {
  static constexpr std::array<char, kHostPageBytes> kBlank{};
  std::vector<Extent> blank;
  for (const auto& [start, length] : extents) {
    for (uint64_t done = 0; done < length; done += 256_KiB) {
      const std::string pages = ReadAt(file, start + done, std::min(length - done, 256_KiB));
      for (size_t at = 0; at < pages.size(); at += kHostPageBytes) {
        if (pages.compare(at, kHostPageBytes, kBlank.data(), kBlank.size()) == 0)
          AddPage(blank, start + done + at);
      }
    }
  }
  return blank;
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

Fd SealedFile(std::string_view contents) { return Sealed(NewMemoryFile(contents)); }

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
  const std::vector<Mapping> mappings = Mappings(process, "/memfd:");
  const uint64_t base =
      FindMapping(mappings, [&](const Mapping& each) { return each.inode == inode; }).address;
  const SharedFd pagemap = Share(OpenFile(Format("/proc/{}/pagemap", process), O_RDONLY));
  return {Share(OpenFile(Format("/proc/{}/mem", process), O_RDWR)), base,
          [=] { return WrittenPages(pagemap->get(), base, size); }};
}

PagesInUse UsedFilePages(pid_t process) {
  constexpr uint64_t kMostScanned = 64 * 1024_MiB;  // The process may be hostile.
  const Fd pagemap = OpenFile(Format("/proc/{}/pagemap", process), O_RDONLY);
  PagesInUse pages;
  for (uint64_t scanned = 0; const Mapping& mapping : Mappings(process, "/")) {
    scanned += mapping.of_file.length;
    if (scanned > kMostScanned) break;
    ScanPagemap(pagemap.get(), mapping.address, mapping.of_file.length, 0, pages);
  }
  return pages;
}

void CopyMapped(pid_t process, std::string_view name, const std::vector<Extent>& extents, int to) {
  const std::vector<Mapping> mappings = Mappings(process, name);
  const Fd memory = OpenFile(Format("/proc/{}/mem", process), O_RDONLY);
  for (const auto& [start, length] : extents) {
    for (uint64_t offset = start; offset < start + length; offset += kHostPageBytes) {
      const Mapping& mapping = FindMapping(mappings, [&](const Mapping& each) {
        return offset - each.of_file.offset < each.of_file.length;
      });
      const std::string page =
          ReadAt(memory.get(), mapping.address + offset - mapping.of_file.offset, kHostPageBytes);
      if (page.size() != kHostPageBytes) Fail(Code::kInternal, "the VM went away as it was read");
      WriteAt(to, offset, page);
    }
  }
}

std::vector<Extent> CompleteDiff(pid_t process, std::string_view name, int diff) {
  std::vector<Extent> extents = DataExtents(diff);
  CopyMapped(process, name, BlankPages(diff, extents), diff);
  return extents;
}

}  // namespace bulkhead
