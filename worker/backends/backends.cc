#include "worker/backends/backends.h"

#include "base/log.h"
#include "worker/backends/choice.h"
#include "worker/backends/microvm/backend.h"

namespace bulkhead {

Task<Backends> OpenBackends(BackendContext context) {
  context.templates.SetBase(co_await EnsureBaseImage(context.config.storage().cache_dir()));
  RemoveTree(context.folder / "jails");  // Of a worker that crashed.
  VmmChoice choice =
      co_await ChooseVmm(context.config, context.templates.base(), context.folder / "jails");
  co_await LogChoice(choice);

  Backends backends;
  for (std::unique_ptr<Vmm>* vmm : {&choice.vmm, &choice.fallback}) {
    if (*vmm)
      backends.push_back(std::make_unique<MicroVmBackend>(context, choice.jailer, std::move(*vmm)));
  }
  co_return backends;
}

Task<> PrepareBaseTemplate(Config config) {
  const Image image = co_await EnsureBaseImage(config.storage().cache_dir());
  const VmmChoice choice = co_await ChooseVmm(config, image);
  co_await TemplateSnapshot::Load(
      {*choice.vmm, image, "base", BaseBlueprint(image, config.worker()),
       Path(config.storage().cache_dir()) / "snapshots", choice.jailer->folder()},
      [](const std::string& line) {
        LogInfo("preparing the base template", {{"progress", line}});
      });
}

}  // namespace bulkhead
