#include "worker/builds/importer.h"

#include "base/crypto.h"
#include "templates/recipe/recipe.h"
#include "worker/machines/settle.h"

namespace bulkhead {

std::string_view ImportImageScript();

namespace {

TemplateDefinition DefinitionOf(const ImportRecord& record) {
  TemplateDefinition definition;
  definition.add_layers(record.layer());
  definition.set_portable(true);
  *definition.mutable_settings() = record.settings();
  return definition;
}

}  // namespace

Task<std::string> Importer::Key() const {
  const std::string files =
      origin_.is_local() ? co_await site_.DigestOf(origin_.instruction.upload(), {origin_.location})
                         : "";
  co_return Sha256Hex(Format("{} {} {}", Sha256Hex(ImportImageScript()), files, Source()));
}

std::string Importer::Source() const {
  if (origin_.is_local())
    return Format("{}:source{}{}", origin_.transport, origin_.image.empty() ? "" : ":",
                  origin_.image);
  return origin_.location == "scratch" ? "scratch" : "docker://" + origin_.location;
}

Task<std::optional<TemplateDefinition>> Importer::Recall() {
  if (origin_.instruction.no_cache()) co_return std::nullopt;
  const auto record =
      co_await site_.context.templates.catalog().imports(site_.key.tenant).Get(co_await Key());
  if (!record) co_return std::nullopt;
  co_return DefinitionOf(record->value);
}

Task<TemplateDefinition> Importer::Import() {
  const WorkerContext& context = site_.context;
  BuildMachine machine = co_await BuildMachine::Open(
      site_, BaseBlueprint(context.templates.base(), context.config.worker()),
      /*online=*/!origin_.is_local());
  TemplateSettings as_root;
  as_root.set_user("root");
  as_root.set_workdir("/import");
  co_await Settle(machine.machine(), as_root);
  if (origin_.is_local())
    co_await machine.Copy(origin_.instruction.upload(), {origin_.location}, "/import/source");
  co_await machine.Run({"bash", "-c", std::string(ImportImageScript()), "import", Source()});

  const Path root = site_.folder / "root";
  const Path settings = site_.folder / "settings";
  co_await machine.Download("settings.json", settings, 256_KiB);
  guest::Export unpacked;
  unpacked.set_folder("/import/root");
  co_await machine.Export(unpacked, root);

  // The guest has no say in the other settings.
  const auto claimed = FromJson<TemplateSettings>(ReadFile(settings));
  ImportRecord record;
  *record.mutable_settings()->mutable_env() = claimed.env();
  record.mutable_settings()->set_user(claimed.user());
  record.mutable_settings()->set_workdir(claimed.workdir());
  recipe::CheckSettings(record.settings());
  record.set_layer(co_await context.templates.AddLayer(root));
  co_await context.templates.catalog().imports(site_.key.tenant).Put(co_await Key(), record);
  co_return DefinitionOf(record);
}

}  // namespace bulkhead
