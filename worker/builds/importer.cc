#include "worker/builds/importer.h"

#include "base/crypto.h"
#include "templates/recipe/recipe.h"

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

Task<std::string> Importer::Key() {
  if (!key_.empty()) co_return key_;
  std::string files;
  if (origin_.is_local()) files = co_await DigestOf(co_await ReadFiles());
  co_return key_ = Sha256Hex(Format("{} {} {}", Sha256Hex(ImportImageScript()), files, Source()));
}

Task<EntrySource> Importer::ReadFiles() const {
  return site_.Read(origin_.instruction.upload(), SourceAt(origin_.location));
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
  const std::string key = co_await Key();
  // A suite's builds come all at once, and on the same few images.
  const auto turn =
      co_await context.templates.AwaitTurn(Format("{} {}", site_.key.tenant.str(), key));
  if (std::optional<TemplateDefinition> known = co_await Recall()) co_return *known;

  BuildMachine machine =
      co_await BuildMachine::OpenHelper(site_, "/import", /*online=*/!origin_.is_local());
  if (origin_.is_local()) co_await machine.CopyIn(co_await ReadFiles(), CopyTo("/import/source"));
  co_await machine.Run({"bash", "-c", std::string(ImportImageScript()), "import", Source()});

  const Path root = site_.NewFile();
  const Path settings = site_.NewFile();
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
  *record.mutable_settings()->mutable_image() = claimed.image();
  recipe::CheckSettings(record.settings());
  record.set_layer(co_await context.templates.AddLayer(root));
  const Blueprint kept = co_await context.templates.Fetch(site_.key.tenant, DefinitionOf(record));
  co_await context.templates.Publish(site_.key.tenant, kept.layer_ids);
  co_await context.templates.catalog().imports(site_.key.tenant).Put(key, record);
  co_return DefinitionOf(record);
}

}  // namespace bulkhead
