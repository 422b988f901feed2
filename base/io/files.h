// Files and folders. These calls block: on the loop, use them only for a few bytes.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/fd.h"

namespace bulkhead {

using Path = std::filesystem::path;

Fd OpenFile(const Path& path, int flags, mode_t mode = 0600);
// A path that leads to what this process has open.
inline Path PathToFd(int fd) { return "/proc/self/fd/" + std::to_string(fd); }
inline Path PathToFd(const Fd& fd) { return PathToFd(fd.get()); }
Fd Duplicate(const Fd& fd);
bool Exists(const Path& path);

// To the end, or else kTooLarge once there is more than `limit`.
std::string ReadAll(int fd, size_t limit = SIZE_MAX);
std::string ReadFile(const Path& path, size_t limit = SIZE_MAX);
// Fewer bytes only at the end of the file.
std::string ReadAt(int fd, uint64_t offset, size_t length);
void WriteAt(int fd, uint64_t offset, std::string_view bytes);
void WriteAll(int fd, std::string_view bytes);
void WriteFile(const Path& path, std::string_view bytes, mode_t mode = 0600);
// After a crash at any point, the file is either as it was or whole.
void WriteFileDurably(const Path& path, std::string_view bytes, mode_t mode = 0600);
// The same for `to`.
void MoveDurably(const Path& from, const Path& to);
uint64_t FileSize(const Fd& file);
// Without its holes.
uint64_t BytesOnDisk(const Path& path);
// The same, or 0 if it is absent.
uint64_t BytesOnDiskIfThere(const Path& path) noexcept;
void SetFileSize(const Fd& file, uint64_t size);

struct Extent {
  uint64_t offset;
  uint64_t length;
};
// The first offset from this one on that is in no hole, or else UINT64_MAX.
uint64_t NextData(const Fd& file, uint64_t offset);
// The parts of a file that are not holes.
std::vector<Extent> DataExtents(int fd);
// Copies the data and keeps the holes.
void CopySparse(int from, int to);

// With its parents. Folders that exist keep their mode.
void MakeFolder(const Path& path, mode_t mode = 0700);
void RemoveTree(const Path& path) noexcept;

// An exclusive lock, held as long as the descriptor is open; nothing if someone else has it.
std::optional<Fd> TryLock(const Path& path);

// The one that was installed or built along with this binary.
std::optional<Path> FindBundledFile(std::string_view name);
// Searches PATH and then the system's sbin folders.
std::optional<Path> FindProgram(std::string_view name);

// A new folder that is removed with all it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const Path& parent = std::filesystem::temp_directory_path(),
                           std::string_view prefix = "bulkhead-");
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TemporaryFolder();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

}  // namespace bulkhead
