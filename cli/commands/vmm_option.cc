#include "cli/commands/vmm_option.h"

#include "base/error.h"
#include "base/text/text.h"
#include "model/config.h"

namespace bulkhead {

void VmmOption::AddTo(Subcommand& command) {
  command
      .Option("--vmm", name, "NAME",
              "What runs the code: auto (the default), firecracker, qemu or gvisor")
      .Offers({"auto", "firecracker", "qemu", "gvisor"});
}

Environment VmmOption::AsOverride() const {
  if (!name) return {};
  if (Config::Worker::Vmm::Kind kind{}; !Config::Worker::Vmm::Kind_Parse(*name, &kind))
    Fail(Code::kInvalidArgument, "--vmm takes auto, firecracker, qemu or gvisor, not {}",
         Quote(*name));
  return {{ConfigVariable("worker.vmm"), *name}};
}

}  // namespace bulkhead
