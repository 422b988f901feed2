#include "worker/vmm/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/error.h"

namespace bulkhead {

Fd NewMemoryFile(std::string_view contents) {
  Fd file(Checked(memfd_create("bulkhead", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a memory file"));
  WriteAll(file.get(), contents);
  Checked(lseek(file.get(), 0, SEEK_SET), "seek");
  return file;
}

Fd SealedCopy(const Path& file) {
  Fd copy = NewMemoryFile();
  CopySparse(OpenFile(file, O_RDONLY).get(), copy.get());
  Checked(fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
          "seal a memory file");
  return copy;
}

}  // namespace bulkhead
