#include "worker/builds/builder.h"

#include <span>

#include "base/crypto.h"
#include "base/text/text.h"
#include "templates/recipe/dockerfile.h"
#include "templates/step_cache.h"
#include "worker/builds/importer.h"

namespace bulkhead {
namespace {

template <class T>
Task<T> Blaming(const Instruction& instruction, Task<T> task) {
  try {
    co_return co_await task;
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", recipe::Whereabouts(instruction), error.what());
  }
}

class Builder {
 public:
  explicit Builder(const BuildSite& site)
      : site_(site),
        templates_(site.context.templates),
        cache_(site.context.catalog, site.key.tenant) {}

  Task<TemplateDefinition> Build(const std::string& name) {
    // The origin's variables change what the steps do, but not how many there are.
    step_count_ = std::ranges::count_if(site_.recipe.instructions(), recipe::IsStep) + 2;
    const recipe::Origin origin = recipe::FindOrigin(site_.recipe);
    TemplateDefinition definition = co_await Blaming(origin.instruction, Obtain(origin));
    const recipe::Plan plan = recipe::MakePlan(site_.recipe, definition.settings());
    definition.set_tenant(site_.key.tenant.str());
    definition.set_name(name);
    *definition.mutable_settings() = plan.settings;
    if (!plan.steps.empty() || !definition.portable()) co_await AddLayer(definition, plan.steps);

    co_await BeginStep("Start it and take its snapshot");
    co_await TryOut(definition);
    co_await templates_.Publish({definition.layers().begin(), definition.layers().end()});
    co_return definition;
  }

 private:
  Task<> BeginStep(const std::string& text, bool cached = false) {
    return site_.log.BeginStep(++step_, step_count_, text, cached);
  }

  Task<TemplateDefinition> Obtain(const recipe::Origin& origin) {
    const std::string& text = origin.instruction.text();
    if (origin.transport.empty() &&
        co_await templates_.catalog().Has(site_.key.tenant, origin.location)) {
      co_await BeginStep(text);
      co_return co_await templates_.Define(site_.key.tenant, origin.location, progress_);
    }
    Importer importer(site_, origin);
    const std::optional<TemplateDefinition> known = co_await importer.Recall();
    co_await BeginStep(text, known.has_value());
    if (known) co_return *known;
    if (origin.transport.empty() && origin.location != "scratch")
      site_.log.Say("no template has this name, so it is pulled from a registry");
    co_return co_await importer.Import();
  }

  // A step's key covers the images, and every step up to it.
  Task<std::vector<std::string>> KeysOf(const TemplateDefinition& origin,
                                        const std::vector<recipe::Step>& steps) {
    std::vector<std::string> keys;
    std::string key = "layer over " + Join(origin.layers(), " ");
    for (const recipe::Step& step : steps) {
      std::string files;
      if (step.instruction.kind() == Instruction::COPY) {
        files = co_await Blaming(
            step.instruction,
            site_.DigestOf(step.instruction.upload(), {step.words.begin(), step.words.end() - 1}));
      }
      keys.push_back(key = Sha256Hex(Format("{} {} {}", key, files, step.Identity())));
    }
    co_return keys;
  }

  // It takes the place of the origin's own, so that no file that the recipe deleted stays in that.
  // Of an origin that only a microVM can read, it takes the place of all.
  Task<> AddLayer(TemplateDefinition& definition, const std::vector<recipe::Step>& steps) {
    const std::vector<std::string> keys = co_await KeysOf(definition, steps);
    const Path cached = site_.folder / "cached";
    const auto is_forced = [](const recipe::Step& step) { return step.instruction.no_cache(); };
    size_t done = std::ranges::find_if(steps, is_forced) - steps.begin();
    while (done > 0 && !co_await cache_.Load(keys[done - 1], cached)) --done;
    for (size_t i = 0; i < done; ++i)
      co_await BeginStep(steps[i].instruction.text(), /*cached=*/true);

    const int kept =
        definition.portable() ? definition.layers_size() - (definition.top_is_built() ? 1 : 0) : 0;
    const bool all_cached = done > 0 && done == steps.size();
    const Path layer = all_cached ? cached : site_.folder / "layer";
    if (!all_cached) {
      Blueprint blueprint = co_await templates_.Fetch(definition);
      if (done > 0) {
        blueprint.layers.resize(kept);
        blueprint.layers.push_back(cached);
      }
      co_await Perform(std::move(blueprint), std::span(steps).subspan(done),
                       std::span(keys).subspan(done), kept, layer);
    }
    definition.mutable_layers()->DeleteSubrange(kept, definition.layers_size() - kept);
    definition.add_layers(co_await templates_.AddLayer(layer));
    definition.set_top_is_built(true);
    definition.set_portable(true);
  }

  Task<> Perform(Blueprint blueprint, std::span<const recipe::Step> steps,
                 std::span<const std::string> keys, int kept_layers, const Path& layer) {
    if (!steps.empty()) co_await BeginStep(steps.front().instruction.text());
    BuildMachine machine =
        co_await BuildMachine::Open(site_, std::move(blueprint), /*online=*/true);
    guest::Export changes;
    changes.set_over_images(kept_layers);
    if (steps.empty()) co_await machine.Export(changes, layer);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (i > 0) co_await BeginStep(steps[i].instruction.text());
      co_await Blaming(steps[i].instruction, PerformStep(machine, steps[i], changes, layer));
      co_await cache_.Save(keys[i], layer);
    }
  }

  static Task<> PerformStep(BuildMachine& machine, const recipe::Step& step,
                            const guest::Export& changes, const Path& layer) {
    const auto error = co_await Failure(Invoke([&]() -> Task<> {
      co_await machine.Do(step);
      co_await machine.Export(changes, layer);
    }));
    if (!error) co_return;
    const std::optional<ExitStatus>& vmm = machine.machine().exit_status();
    if (vmm && vmm->ok()) Fail(Code::kInvalidArgument, "it shut its VM down");
    if (machine.machine().vm().ran_out_of_memory())
      Fail(Code::kInvalidArgument, "it ran out of memory; see templates.build_memory_mib");
    throw Error(*error);
  }

  Task<> TryOut(const TemplateDefinition& definition) {
    Blueprint blueprint = co_await templates_.Fetch(definition);
    const Admission::Reserved reservation = co_await AwaitRoom(site_, SizeOf(blueprint.settings));
    Backend& backend = site_.context.machines.backends().ForNewMachine();
    const auto prepared =
        co_await backend.Prepare(PinnedName(definition), std::move(blueprint), progress_);
    const std::unique_ptr<Machine> machine = co_await prepared->Start(site_.folder.path());
    machine->Assign(backend, reservation);
    co_await prepared->Rehearse(*machine);
  }

  const BuildSite& site_;
  TemplateCache& templates_;
  StepCache cache_;
  const Progress progress_ = [this](const std::string& line) { site_.log.Say(line); };
  uint32_t step_ = 0;
  uint32_t step_count_ = 0;
};

}  // namespace

Task<TemplateDefinition> BuildVersion(const BuildSite& site, const std::string& name) {
  Builder builder(site);
  co_return co_await builder.Build(name);
}

}  // namespace bulkhead
