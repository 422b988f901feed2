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

Fd Sealed(Fd file) {
  Checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
          "seal a memory file");
  return file;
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

}  // namespace bulkhead
