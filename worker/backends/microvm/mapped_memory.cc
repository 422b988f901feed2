#include "worker/backends/microvm/mapped_memory.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>

#include "base/text/text.h"

namespace bulkhead {
namespace {

uint64_t FromHex(std::string_view digits) {
  uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  return value;
}

std::vector<MappedMemory::Mapping> Mappings(pid_t process, std::string_view name, ino_t inode) {
  constexpr uint64_t kMostMapped = 1ULL << 40;  // The process may be hostile.
  std::vector<MappedMemory::Mapping> found;
  const std::string maps = ReadFile(Format("/proc/{}/maps", process), 64_MiB);
  for (uint64_t mapped = 0; const std::string_view line : Split(maps, '\n')) {
    const bool named = line.find(name) != line.npos;
    if (!named && line.find("/memfd:") == line.npos) continue;
    const auto fields = Split(line, ' ');  // start-end rights offset device inode ... path
    if (fields.size() <= 5 || (!named && ParseNumber<ino_t>(fields[4]) != inode)) continue;
    const auto [start, end] = Cut(fields[0], '-');
    mapped += FromHex(end) - FromHex(start);
    if (mapped > kMostMapped) break;
    found.push_back({FromHex(start), {FromHex(fields[2]), FromHex(end) - FromHex(start)}});
  }
  return found;
}

void AddPage(std::vector<Extent>& extents, uint64_t offset) {
  if (extents.empty() || extents.back().offset + extents.back().length != offset)
    extents.push_back({offset, 0});
  extents.back().length += kPageBytes;
}

// Adds those from `address` on, counted from `origin`. A page that a private mapping has written is
// no longer its file's.
void ScanPagemap(int pagemap, uint64_t address, uint64_t size, uint64_t origin, PagesInUse& pages) {
  constexpr uint64_t kPresent = 1ULL << 63;
  constexpr uint64_t kSwapped = 1ULL << 62;
  constexpr uint64_t kOfAFile = 1ULL << 61;
  for (const uint64_t end = address + size; address < end;) {
    const uint64_t count = std::min(end - address, 1024_MiB) / kPageBytes;
    const std::string entries = ReadAt(pagemap, address / kPageBytes * 8, count * 8);
    if (entries.size() != count * 8) Fail(Code::kInternal, "the VM went away as it was read");
    for (uint64_t page = 0; page < count; ++page, address += kPageBytes) {
      const auto entry = ReadLittleEndian<uint64_t>(std::string_view(entries).substr(page * 8));
      if (entry & (kPresent | kSwapped))
        AddPage(entry & kOfAFile ? pages.read : pages.written, address - origin);
    }
  }
}

std::vector<Extent> BlankPages(int file, const std::vector<Extent>& extents) {
  static constexpr std::array<char, kPageBytes> kBlank{};
  std::vector<Extent> blank;
  for (const auto& [start, length] : extents) {
    for (uint64_t done = 0; done < length; done += 256_KiB) {
      const std::string pages = ReadAt(file, start + done, std::min(length - done, 256_KiB));
      for (size_t at = 0; at < pages.size(); at += kPageBytes) {
        if (pages.compare(at, kPageBytes, kBlank.data(), kBlank.size()) == 0)
          AddPage(blank, start + done + at);
      }
    }
  }
  return blank;
}

}  // namespace

MappedMemory::MappedMemory(pid_t process, std::string_view name, ino_t inode)
    : mappings_(Mappings(process, name, inode)),
      memory_(Share(OpenFile(Format("/proc/{}/mem", process), O_RDONLY))),
      pagemap_(OpenFile(Format("/proc/{}/pagemap", process), O_RDONLY)) {
  if (mappings_.empty()) Fail(Code::kInternal, "the VMM has not mapped its guest's memory");
  std::ranges::sort(mappings_, {}, [](const Mapping& each) { return each.of_file.offset; });
}

PageFile MappedMemory::AsFile() const {
  const Extent last = mappings_.back().of_file;
  return {memory_, mappings_.front().address, last.offset + last.length};
}

std::vector<Extent> MappedMemory::Written() const {
  PagesInUse pages;
  for (const auto& [address, of_file] : mappings_)
    ScanPagemap(pagemap(), address, of_file.length, address - of_file.offset, pages);
  return std::move(pages.written);
}

void MappedMemory::Copy(const std::vector<Extent>& extents, int to) const {
  for (const auto& [start, length] : extents) {
    for (uint64_t offset = start; offset < start + length; offset += kPageBytes) {
      const auto mapping = std::ranges::find_if(mappings_, [&](const Mapping& each) {
        return offset - each.of_file.offset < each.of_file.length;
      });
      if (mapping == mappings_.end())
        Fail(Code::kInternal, "the VMM has not mapped all of its guest's memory");
      WriteAt(
          to, offset,
          PageFile{memory_, mapping->address}.Read({offset - mapping->of_file.offset, kPageBytes}));
    }
  }
}

std::vector<Extent> MappedMemory::CompleteDiff(int diff) const {
  std::vector<Extent> extents = DataExtents(diff);
  Copy(BlankPages(diff, extents), diff);
  return extents;
}

PagesInUse UsedFilePages(pid_t process) {
  const Fd pagemap = OpenFile(Format("/proc/{}/pagemap", process), O_RDONLY);
  PagesInUse pages;
  for (const auto& [address, of_file] : Mappings(process, "/", 0))
    ScanPagemap(pagemap.get(), address, of_file.length, 0, pages);
  return pages;
}

}  // namespace bulkhead
