#include "worker/backends/backends.h"

#include "base/log.h"
#include "worker/backends/choice.h"
#include "worker/backends/gvisor/backend.h"
#include "worker/backends/gvisor/template_checkpoint.h"
#include "worker/backends/microvm/backend.h"

namespace bulkhead {

Task<Backends> OpenBackends(BackendContext context) {
  context.templates.SetBase(co_await EnsureBaseImage(context.config.storage().cache_dir()));
  RemoveTree(context.folder / "jails");  // Of a worker that crashed.
  VmmChoice choice =
      co_await ChooseVmm(context.config, context.templates.base(), context.folder / "jails");
  LogChoice(choice);

  Backends backends;
  const auto add_gvisor = [&] {
    backends.Add(std::make_unique<GvisorBackend>(context, choice.runsc));
  };
  if (choice.gvisor_first) add_gvisor();
  for (std::unique_ptr<Vmm>* vmm : {&choice.vmm, &choice.fallback}) {
    if (*vmm)
      backends.Add(std::make_unique<MicroVmBackend>(context, choice.jailer, std::move(*vmm)));
  }
  if (choice.runsc && !choice.gvisor_first) add_gvisor();
  co_return backends;
}

Task<> PrepareBaseTemplate(Config config) {
  const Image image = co_await EnsureBaseImage(config.storage().cache_dir());
  const VmmChoice choice = co_await ChooseVmm(config, image);
  const Blueprint base = BaseBlueprint(image, config.worker());
  const Path cache = Path(config.storage().cache_dir()) / "snapshots";
  const Progress progress = [](const std::string& line) {
    LogInfo("preparing the base template", {{"progress", line}});
  };
  if (choice.gvisor_first) {
    co_await TemplateCheckpoint::Load(choice.runsc, "base", base, cache, progress);
  } else {
    co_await TemplateSnapshot::Load(
        {*choice.vmm, image, "base", base, cache, choice.jailer->folder()}, progress);
  }
}

}  // namespace bulkhead
