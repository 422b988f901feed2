#include "worker/builds/snapshot_import.h"

#include "worker/machines/layer_export.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

// The snapshot may rest on another host's build of a built-in template, or on an earlier one.
int LayersInCommon(const TemplateDefinition& origin, const SnapshotNeeds& needs) {
  const int most = origin.portable() ? origin.layers_size() - (origin.top_is_built() ? 1 : 0) : 0;
  int count = 0;
  while (count < most && (origin.layers(count) == needs.image() ||
                          std::ranges::count(needs.layers(), origin.layers(count)) > 0))
    ++count;
  return count;
}

}  // namespace

Task<TemplateDefinition> ImportSnapshot(const BuildSite& site, std::string id) {
  const WorkerContext& context = site.context;
  const Tenant& tenant = site.key.tenant;
  const SnapshotRecord record = co_await context.catalog.Get(tenant, id);
  const SnapshotNeeds& needs = record.needs();
  TemplateDefinition definition = co_await context.templates.Define(
      tenant, needs.template_(), [&](const std::string& line) { site.log.Say(line); });
  const int kept = LayersInCommon(definition, needs);

  const Admission::Reserved reservation = co_await site.AwaitRoom(SizeOf(needs));
  const std::unique_ptr<Machine> machine =
      co_await context.machines.FromSnapshot(reservation, record);
  const Path layer = site.NewFile();
  guest::Export changes;
  changes.set_over_images(kept);
  try {
    co_await ExportLayer(*machine, changes, layer, site.most_bytes());
  } catch (const Refusal& refusal) {
    Fail(Code::kInvalidArgument,
         "{}. If Bulkhead 0.1 began the sandbox, update it with --reboot and take a new snapshot",
         refusal.what());
  }

  definition.mutable_layers()->DeleteSubrange(kept, definition.layers_size() - kept);
  definition.add_layers(co_await context.templates.AddLayer(layer));
  definition.set_top_is_built(true);
  definition.set_portable(true);
  SetSize(*definition.mutable_settings(), SizeOf(needs));
  co_return definition;
}

}  // namespace bulkhead
