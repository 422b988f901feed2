#include "worker/builds/builder.h"

#include <fcntl.h>

#include "base/async/offload.h"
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
    if (!plan.steps.empty()) co_await AddLayer(definition, plan.steps);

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
    std::string key = Join(origin.layers(), " ");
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

  Task<> AddLayer(TemplateDefinition& definition, const std::vector<recipe::Step>& steps) {
    const std::vector<std::string> keys = co_await KeysOf(definition, steps);
    TemporaryFolder folder(site_.folder.path());
    const Path disk = folder / "disk";
    const auto is_forced = [](const recipe::Step& step) { return step.instruction.no_cache(); };
    size_t done = std::ranges::find_if(steps, is_forced) - steps.begin();
    while (done > 0 && !co_await cache_.Load(keys[done - 1], disk)) --done;
    for (size_t i = 0; i < done; ++i)
      co_await BeginStep(steps[i].instruction.text(), /*cached=*/true);

    Blueprint blueprint = co_await templates_.Fetch(definition);
    if (definition.top_is_disk()) {
      if (done == 0) co_await CopyDisk(blueprint.layers.back(), disk);
      blueprint.layers.pop_back();
      definition.mutable_layers()->RemoveLast();
    }
    const Path layer = site_.folder / "layer";
    if (done == steps.size()) {
      std::filesystem::rename(disk, layer);
    } else {
      co_await BeginStep(steps[done].instruction.text());
      BuildMachine machine =
          co_await BuildMachine::Open(site_, blueprint, std::move(folder), /*online=*/true);
      for (size_t i = done; i < steps.size(); ++i) {
        if (i > done) co_await BeginStep(steps[i].instruction.text());
        co_await Blaming(steps[i].instruction, Perform(machine, steps[i], disk));
        co_await cache_.Save(keys[i], disk);
      }
      // A copy, so that no VMM that ran the recipe has ever had the layer's file open.
      co_await CopyDisk(disk, layer);
    }
    definition.add_layers(co_await templates_.AddLayer(layer));
    definition.set_top_is_disk(true);
  }

  static Task<> Perform(BuildMachine& machine, const recipe::Step& step, const Path& disk) {
    const auto error = co_await Failure(Invoke([&]() -> Task<> {
      co_await machine.Do(step);
      co_await machine.Seal(disk);
    }));
    if (!error) co_return;
    const std::optional<ExitStatus>& vmm = machine.machine().exit_status();
    if (vmm && vmm->ok()) Fail(Code::kInvalidArgument, "it shut its VM down");
    throw Error(*error);
  }

  static Task<> CopyDisk(const Path& from, const Path& to) {
    return Offload([from, to] {
      CopySparse(OpenFile(from, O_RDONLY).get(), OpenFile(to, O_WRONLY | O_CREAT).get());
    });
  }

  Task<> TryOut(const TemplateDefinition& definition) {
    Blueprint blueprint = co_await templates_.Fetch(definition);
    const Admission::Reserved reservation = co_await AwaitRoom(site_, SizeOf(blueprint.settings));
    const auto prepared = co_await site_.context.machines.backend().Prepare(
        PinnedName(definition), std::move(blueprint), progress_);
    const std::unique_ptr<Machine> machine = co_await prepared->Start(site_.folder.path());
    machine->Assign(site_.context.machines.backend(), reservation);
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
