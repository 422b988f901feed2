#include "base/io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "base/bytes.h"
#include "base/defer.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "base/text/text.h"

namespace bulkhead {

Fd OpenFile(const Path& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (const int error = errno; !file) FailWithErrno("open " + Quote(path.native()), error);
  return file;
}

Fd Duplicate(const Fd& fd) {
  return Fd(Checked(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
}

bool Exists(const Path& path) { return access(path.c_str(), F_OK) == 0; }

std::string ReadAll(int fd, size_t limit) {
  std::string bytes;
  std::array<char, 64_KiB> buffer;
  while (const ssize_t count =
             Checked(TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size())), "read")) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) Fail(Code::kTooLarge, "it holds more than {} bytes", limit);
  }
  return bytes;
}

std::string ReadFile(const Path& path, size_t limit) {
  const Fd file = OpenFile(path, O_RDONLY);
  try {
    return ReadAll(file.get(), limit);
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", Quote(path.native()), error.what());
  }
}

std::string ReadAt(int fd, uint64_t offset, size_t length) {
  std::string bytes(length, '\0');
  size_t done = 0;
  while (done < length) {
    const ssize_t count = pread(fd, &bytes[done], length - done, static_cast<off_t>(offset + done));
    if (Checked(count, "read") == 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

void WriteAt(int fd, uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        Checked(pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)), "write");
    if (count == 0) FailWithErrno("write", EIO);
    bytes.remove_prefix(count);
    offset += count;
  }
}

void WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        Checked(TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size())), "write"));
  }
}

void WriteFile(const Path& path, std::string_view bytes, mode_t mode) {
  WriteAll(OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, mode).get(), bytes);
}

void WriteFileDurably(const Path& path, std::string_view bytes, mode_t mode) {
  std::string draft = path.native() + ".XXXXXX";
  const Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (const int error = errno; !file) FailWithErrno("write " + Quote(path.native()), error);
  const Defer discard_draft([&] { unlink(draft.c_str()); });
  Checked(fchmod(file.get(), mode), "set a file's mode");
  WriteAll(file.get(), bytes);
  MoveDurably(draft, path);
}

void MoveDurably(const Path& from, const Path& to) {
  Sync(from);
  Checked(rename(from.c_str(), to.c_str()), "rename a file");
  Sync(std::filesystem::absolute(to).parent_path());
}

uint64_t FileSize(const Fd& file) {
  struct stat status{};
  Checked(fstat(file.get(), &status), "measure a file");
  return status.st_size;
}

uint64_t BytesOnDisk(const Path& path) {
  struct stat status{};
  Checked(stat(path.c_str(), &status), "measure " + Quote(path.native()));
  return status.st_blocks * S_BLKSIZE;
}

uint64_t BytesOnDiskIfThere(const Path& path) noexcept {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
}

void SetFileSize(const Fd& file, uint64_t size) {
  Checked(ftruncate(file.get(), static_cast<off_t>(size)), "size a file");
}

uint64_t NextData(const Fd& file, uint64_t offset) {
  const off_t data = lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? UINT64_MAX : offset;
  return data;
}

std::vector<Extent> DataExtents(int fd) {
  std::vector<Extent> extents;
  for (off_t offset = 0; (offset = lseek(fd, offset, SEEK_DATA)) >= 0;) {
    const off_t end = Checked(lseek(fd, offset, SEEK_HOLE), "seek");
    extents.push_back({static_cast<uint64_t>(offset), static_cast<uint64_t>(end - offset)});
    offset = end;
  }
  if (errno != ENXIO) FailWithErrno("seek");
  return extents;
}

void CopySparse(int from, int to) {
  Checked(ftruncate(to, Checked(lseek(from, 0, SEEK_END), "seek")), "size a file");
  for (const Extent& extent : DataExtents(from)) {
    off_t offset = Checked(lseek(to, static_cast<off_t>(extent.offset), SEEK_SET), "seek");
    for (size_t left = extent.length; left > 0;) {
      const ssize_t count = Checked(sendfile(to, from, &offset, left), "copy a file");
      if (count == 0) return;
      left -= count;
    }
  }
}

void MakeFolder(const Path& path, mode_t mode) {
  if (path.empty() || Exists(path)) return;
  MakeFolder(path.parent_path(), mode);
  if (mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  const int error = errno;
  FailWithErrno("make the folder " + Quote(path.native()), error);
}

void RemoveTree(const Path& path) noexcept {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::optional<Fd> TryLock(const Path& path) {
  Fd file = OpenFile(path, O_RDWR | O_CREAT);
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) FailWithErrno("lock a file");
  return std::nullopt;
}

std::optional<Path> FindBundledFile(std::string_view name) {
  const Path ours = std::filesystem::read_symlink("/proc/self/exe");
  const Path folder = ours.parent_path();
  for (const Path& file : {folder / name, folder.parent_path() / "lib/bulkhead" / name}) {
    if (Exists(file)) return file;
  }
  return std::nullopt;
}

std::optional<Path> FindProgram(std::string_view name) {
  const char* const path = std::getenv("PATH");
  const std::string folders = Format("{}:/usr/bin:/usr/sbin:/sbin", path ? path : "");
  for (const std::string_view folder : Split(folders, ':')) {
    Path program = Path(folder) / name;
    if (program.is_absolute() && access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

TemporaryFolder::TemporaryFolder(const Path& parent, std::string_view prefix) {
  MakeFolder(parent);
  std::string pattern = Format("{}/{}XXXXXX", parent.native(), prefix);
  if (!mkdtemp(pattern.data())) {
    const int error = errno;
    FailWithErrno("make a folder in " + Quote(parent.native()), error);
  }
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  if (!path_.empty()) RemoveTree(path_);
}

}  // namespace bulkhead
