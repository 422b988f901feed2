#include "worker/backends/microvm/whole_memory.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/text/format.h"

namespace bulkhead {

Task<std::shared_ptr<const WholeMemories::Memory>> WholeMemories::Assemble(Vmm& vmm, Parts parts) {
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  // The chunks' folder stands for the tenant: tenants share no memory of their own.
  auto& known = in_use_[Format("{} {} {}", parts.chunks.folder(), parts.template_id,
                               Hex(parts.pages.view()))];
  const std::shared_ptr<Memory> memory =
      known.expired() ? std::make_shared<Memory>() : known.lock();
  known = memory;
  const auto turn = co_await memory->assembling.Acquire();
  if (memory->file) co_return memory;

  const TemporaryFolder draft(folder_, "memory-");
  const Path path = draft / "memory";
  const SharedFd file = Share(OpenFile(path, O_WRONLY | O_CREAT));
  co_await Offload([from = parts.template_memory, file] {
    if (ioctl(file->get(), FICLONE, from->get()) != 0) CopySparse(from->get(), file->get());
  });
  memory->pages =
      co_await LoadPages(parts.chunks, parts.pages, {file, 0, std::filesystem::file_size(path)});
  memory->file = co_await vmm.HoldMemory(path);
  co_return memory;
}

}  // namespace bulkhead
