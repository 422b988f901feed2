#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/imprint/require.h"
#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead::imprint {
namespace {

constexpr uint64_t kStackBytes = 8 << 20;        // A copy's cannot grow.
constexpr uint64_t kWidestGap = 2 * kPageBytes;  // So few pages are not worth another region.

// Where the kernel takes the heap and the arguments to be.
prctl_mm_map landmarks;

const void* At(uint64_t address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool IsBlank(uint64_t page) {
  static constexpr std::array<char, kPageBytes> kBlank{};
  return memcmp(At(page), kBlank.data(), kPageBytes) == 0;
}

// From 2.42, glibc marks the guard page of a stack in a way that /proc/self/maps does not show.
bool IsGuard(uint64_t page) {
  return syscall(SYS_madvise, page, kPageBytes, MADV_POPULATE_READ) != 0 && errno == EFAULT;
}

class MemoryWriter {
 public:
  MemoryWriter(Header& header, int output) : header_(header), output_(output) {
    header_.has_base = base_.size() > 0;
    header_.region_count = 0;
  }
  MemoryWriter(const MemoryWriter&) = delete;
  ~MemoryWriter() { close(pagemap_); }

  // A line of /proc/self/maps.
  void Add(std::string_view line) {
    char* rest = nullptr;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a dash ends the number.
    const uint64_t start = strtoull(line.data(), &rest, 16);
    const uint64_t end = strtoull(rest + 1, &rest, 16);
    const std::string_view rights(rest + 1, 4);
    const uint64_t offset = strtoull(rights.end(), &rest, 16);
    const unsigned major = strtoul(rest, &rest, 16);
    const unsigned minor = strtoul(rest + 1, &rest, 16);
    const ino_t inode = strtoull(rest, nullptr, 10);
    const auto inherited = InheritedAs(makedev(major, minor), inode);
    const int protection = (rights[0] == 'r' ? PROT_READ : 0) |
                           (rights[1] == 'w' ? PROT_WRITE : 0) | (rights[2] == 'x' ? PROT_EXEC : 0);

    if (line.ends_with("[vsyscall]")) return;
    if (start < kReviverEnd) Refuse("record the memory", "it lies where the reviver does");
    if (line.ends_with("[vdso]") || line.find("[vvar") != line.npos)
      return Note({start, end - start, protection, Region::kKernel});
    if (protection == PROT_NONE) return Note({start, end - start, protection, Region::kZeros});
    // A copy has served parts of its own.
    if (line.ends_with(kServedMemory))
      return Note({start, end - start, protection, kMemoryFd, offset});
    if (inherited) return Note({start, end - start, protection, *inherited, offset});
    if (rights[3] == 's' && (protection & PROT_WRITE)) Refuse("record the memory", "it is shared");
    if (output_ != kImprintFd) {
      const bool of_imprint = IsFirstImprint(makedev(major, minor), inode);
      if (inode != 0 && !of_imprint) return CopyRun(start, end, protection);
      Note({start, end - start, protection, of_imprint ? kImprintFd : Region::kZeros, offset});
      return CopyWritten(start, end, protection);
    }
    if (line.ends_with("[stack]") && end - start < kStackBytes)
      Note({end - kStackBytes, kStackBytes - (end - start), protection, Region::kZeros});
    uint64_t run = start;
    for (uint64_t page = start; page < end; page += kPageBytes) {
      if (!IsGuard(page)) continue;
      Copy(run, page, protection);
      Note({page, kPageBytes, PROT_NONE, Region::kZeros});
      run = page + kPageBytes;
    }
    Copy(run, end, protection);
  }

  void Finish() {
    Write(&header_, offsetof(Header, regions) + header_.region_count * sizeof(Region), 0);
    Require(ftruncate(output_, static_cast<off_t>(file_size_)) == 0, "write the imprint");
    if (output_ == kImprintFd) return;
    if (!header_.has_base) {
      dup2(output_, kKeptFd);
    } else if (file_size_ > base_.size() * 3 / 4) {
      close(kKeptFd);
    }
  }

 private:
  void Note(const Region& region) {
    if (header_.region_count == header_.regions.size())
      Refuse("record the memory", "it has too many regions");
    if (region.size > 0) header_.regions[header_.region_count++] = region;
  }

  // Blank pages are holes in the file, and at either end they are not in it at all.
  void Copy(uint64_t start, uint64_t end, int protection) {
    uint64_t first = start;
    uint64_t last = end;
    while (first < last && IsBlank(first)) first += kPageBytes;
    while (first < last && IsBlank(last - kPageBytes)) last -= kPageBytes;
    Note({start, first - start, protection, Region::kZeros});
    Note({first, last - first, protection, kImprintFd, file_size_});
    Note({last, end - last, protection, Region::kZeros});
    for (uint64_t run = first, page = first; run < last; page += kPageBytes) {
      if (page < last && !IsBlank(page)) continue;
      Write(At(run), page - run, file_size_ + run - first);
      run = page + kPageBytes;
    }
    file_size_ += last - first;
  }

  // The pages that are no longer their file's, or blank.
  void CopyWritten(uint64_t start, uint64_t end, int protection) {
    constexpr uint64_t kPresent = 1ULL << 63;
    constexpr uint64_t kSwapped = 1ULL << 62;
    constexpr uint64_t kOfAFile = 1ULL << 61;
    static std::array<uint64_t, 8192> entries;
    uint64_t run = start;
    uint64_t run_end = start;
    for (uint64_t page = start; page < end;) {
      const size_t count = std::min<size_t>(entries.size(), (end - page) / kPageBytes);
      Require(pread(pagemap_, entries.data(), count * 8,
                    static_cast<off_t>(page / kPageBytes * 8)) == static_cast<ssize_t>(count * 8),
              "read the page map");
      for (size_t i = 0; i < count; ++i, page += kPageBytes) {
        if (!(entries[i] & (kPresent | kSwapped)) || (entries[i] & kOfAFile)) continue;
        const bool guard = (entries[i] & kSwapped) && IsGuard(page);
        if (guard || run == run_end || page > run_end + kWidestGap) {
          CopyRun(run, run_end, protection);
          run = guard ? page + kPageBytes : page;
        }
        if (guard) Note({page, kPageBytes, PROT_NONE, Region::kZeros});
        run_end = page + kPageBytes;
      }
    }
    CopyRun(run, run_end, protection);
  }

  // To compare a page with the base's costs a fifth of what a new page of the file does.
  void CopyRun(uint64_t start, uint64_t end, int protection) {
    uint64_t unwritten = start;
    for (uint64_t page = start; page < end; page += kPageBytes) {
      const auto [size, offset] = base_.Find(page, end);
      if (size > kWidestGap || size == end - start) {
        WriteRun(unwritten, page, protection);
        Note({page, size, protection, kBaseFd, offset});
        unwritten = page + size;
      }
      page += size;
    }
    WriteRun(unwritten, end, protection);
  }

  void WriteRun(uint64_t start, uint64_t end, int protection) {
    if (file_size_ + end - start > kLargestChanges)
      Refuse("record the changes", "they are too many");
    Note({start, end - start, protection, kChangesFd, file_size_});
    Write(At(start), end - start, file_size_);
    file_size_ += end - start;
  }

  void Write(const void* bytes, size_t size, uint64_t offset) const {
    Require(size == 0 || pwrite(output_, bytes, size, static_cast<off_t>(offset)) ==
                             static_cast<ssize_t>(size),
            "write the imprint");
  }

  Header& header_;
  const int output_;
  Base base_;
  const int pagemap_ = open("/proc/self/pagemap", O_RDONLY);
  uint64_t file_size_ = (sizeof(Header) / kPageBytes + 1) * kPageBytes;
};

}  // namespace

void NoteLandmarks() {
  std::array<uint64_t, 52> fields{};  // Numbered as in proc_pid_stat(5).
  const char* rest = strrchr(ReadProc("/proc/self/stat"), ')') + sizeof(") S") - 1;
  for (size_t i = 4; i < fields.size(); ++i) {
    char* end = nullptr;
    fields[i] = strtoull(rest, &end, 10);
    rest = end;
  }
  landmarks = {.start_code = fields[26],
               .end_code = fields[27],
               .start_data = fields[45],
               .end_data = fields[46],
               .start_brk = fields[47],
               .brk = static_cast<uint64_t>(syscall(SYS_brk, 0)),
               .start_stack = fields[28],
               .arg_start = fields[48],
               .arg_end = fields[49],
               .env_start = fields[50],
               .env_end = fields[51],
               .exe_fd = UINT32_MAX};
}

void WriteMemory(int output, void (*carry_on)()) {
  static Header header;
  header.vdso = getauxval(AT_SYSINFO_EHDR);
  header.thread_pointer = reinterpret_cast<uint64_t>(__builtin_thread_pointer());
  header.carry_on = carry_on;
  std::string_view maps = ReadProc("/proc/self/maps");  // Before the base is among them.
  MemoryWriter writer(header, output);
  while (!maps.empty()) {
    const std::string_view line = maps.substr(0, maps.find('\n'));
    writer.Add(line);
    maps.remove_prefix(line.size() + 1);
  }
  writer.Finish();
}

void RestoreLandmarks() {
  Require(prctl(PR_SET_MM, PR_SET_MM_MAP, &landmarks, sizeof landmarks, 0) == 0, "place the heap");
  Require(munmap(nullptr, kReviverEnd) == 0, "remove the reviver");
}

}  // namespace bulkhead::imprint
