#include "worker/builds/builder.h"

#include <span>

#include "base/crypto.h"
#include "base/text/text.h"
#include "templates/recipe/plan.h"
#include "templates/step_cache.h"
#include "worker/builds/importer.h"
#include "worker/builds/snapshot_import.h"
#include "worker/builds/step_runner.h"

namespace bulkhead {
namespace {

class Builder {
 public:
  explicit Builder(const BuildSite& site)
      : site_(site), templates_(site.context.templates), stages_(site.recipe) {
    // An origin's variables change what the steps do, but not how many there are.
    for (const recipe::Stage* stage : stages_.needed()) {
      step_count_ += 1 + std::ranges::count_if(stage->instructions, [](const Instruction* each) {
                       return recipe::IsStep(*each);
                     });
    }
  }

  Task<TemplateDefinition> Build(const std::string& name) {
    TemplateDefinition definition;
    for (const recipe::Stage* stage : stages_.needed()) {
      definition = co_await BuildStage(*stage);
      Blueprint files = co_await templates_.Fetch(site_.key.tenant, definition);
      built_.emplace(stage, std::move(files));
    }
    definition.set_tenant(site_.key.tenant.str());
    definition.set_name(name);

    co_await BeginStep("Start it and take its snapshot");
    co_await TryOut(definition);
    co_await templates_.Publish(site_.key.tenant,
                                {definition.layers().begin(), definition.layers().end()});
    co_return definition;
  }

 private:
  Task<> BeginStep(const std::string& text, bool cached = false) {
    return site_.log.BeginStep(++step_, step_count_, text, cached);
  }
  Task<> BeginStep(const recipe::Step& step, bool cached = false) {
    if (recipe::IsStep(step.instruction)) co_await BeginStep(step.instruction.text(), cached);
  }

  Task<TemplateDefinition> BuildStage(const recipe::Stage& stage) {
    TemplateDefinition definition =
        co_await WithInstructionInError(stage.origin.instruction, Obtain(stage.origin));
    const recipe::Plan plan = recipe::MakePlan(stages_, stage, definition.settings());
    *definition.mutable_settings() = plan.settings;
    if (!plan.steps.empty() || !definition.portable()) co_await AddLayer(definition, plan.steps);
    co_return definition;
  }

  Task<TemplateDefinition> Obtain(const recipe::Origin& origin) {
    const std::string& text = origin.instruction.text();
    if (origin.transport == "snapshot") {
      co_await BeginStep(text);
      co_return co_await ImportSnapshot(site_, origin.location);
    }
    const auto named = co_await templates_.catalog().Find(site_.key.tenant, origin.location);
    if (named && origin.transport.empty()) {
      co_await BeginStep(text);
      co_return co_await templates_.Define(site_.key.tenant, named->reference.Pinned(), progress_);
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
  static Task<std::vector<std::string>> KeysOf(const TemplateDefinition& origin,
                                               const std::vector<recipe::Step>& steps,
                                               StepInputs& inputs) {
    std::vector<std::string> keys;
    std::string key = "layer over " + Join(origin.layers(), " ");
    for (const recipe::Step& step : steps) {
      const std::string files =
          co_await WithInstructionInError(step.instruction, inputs.Identity(step));
      keys.push_back(key = Sha256Hex(Format("{} {} {}", key, Sha256Hex(files), step.Identity())));
    }
    co_return keys;
  }

  // It takes the place of the origin's own, so that no file that the recipe deleted stays in that.
  // Of an origin that only a microVM can read, it takes the place of all.
  Task<> AddLayer(TemplateDefinition& definition, const std::vector<recipe::Step>& steps) {
    Blueprint blueprint = co_await templates_.Fetch(site_.key.tenant, definition);
    StepInputs inputs(site_, built_);
    StepCache cache(site_.context.contents, site_.key.tenant);
    const std::vector<std::string> keys = co_await KeysOf(definition, steps, inputs);
    size_t done = 0;
    while (done < steps.size() &&
           (!steps[done].instruction.no_cache() || done_now_.contains(keys[done])))
      ++done;
    const Path cached = site_.NewFile();
    while (done > 0 && !co_await cache.Load(keys[done - 1], cached)) --done;
    for (size_t i = 0; i < done; ++i) co_await BeginStep(steps[i], /*cached=*/true);

    const int kept =
        definition.portable() ? definition.layers_size() - (definition.top_is_built() ? 1 : 0) : 0;
    const bool all_cached = done > 0 && done == steps.size();
    const Path layer = all_cached ? cached : site_.NewFile();
    if (!all_cached) {
      if (done > 0) {
        blueprint.layers.resize(kept);
        blueprint.layers.push_back(cached);
      }
      Work work{std::span(steps).subspan(done), std::span(keys).subspan(done), inputs, cache,
                layer};
      work.changes.set_over_images(kept);
      co_await Perform(blueprint, work);
    }
    definition.mutable_layers()->DeleteSubrange(kept, definition.layers_size() - kept);
    definition.add_layers(co_await templates_.AddLayer(layer));
    definition.set_top_is_built(true);
    definition.set_portable(true);
  }

  // The steps of a stage that are not cached.
  struct Work {
    std::span<const recipe::Step> steps;
    std::span<const std::string> keys;
    StepInputs& inputs;
    StepCache& cache;
    Path layer;
    guest::Export changes;
  };

  Task<> Perform(const Blueprint& blueprint, const Work& work) {
    if (!work.steps.empty()) co_await BeginStep(work.steps.front());
    co_await work.inputs.Fetch(work.steps);
    BuildMachine machine = co_await BuildMachine::Open(site_, blueprint, /*online=*/true);
    if (work.steps.empty()) co_await machine.Export(work.changes, work.layer);
    StepRunner runner(site_, work.inputs, machine);
    const auto error = co_await Failure(Invoke([&]() -> Task<> {
      for (size_t i = 0; i < work.steps.size(); ++i) {
        if (i > 0) co_await BeginStep(work.steps[i]);
        co_await WithInstructionInError(work.steps[i].instruction,
                                        PerformStep(machine, runner, work.steps[i], work));
        co_await work.cache.Save(work.keys[i], work.layer);
        done_now_.insert(work.keys[i]);
      }
    }));
    if (!machine.machine().exit_status()) co_await runner.SaveCaches();
    if (error) throw Error(*error);
  }

  static Task<> PerformStep(BuildMachine& machine, StepRunner& runner, const recipe::Step& step,
                            const Work& work) {
    const auto error = co_await Failure(Invoke([&]() -> Task<> {
      co_await runner.Do(step);
      co_await machine.Export(work.changes, work.layer);
    }));
    if (!error) co_return;
    const std::optional<ExitStatus>& vmm = machine.machine().exit_status();
    if (vmm && vmm->ok()) Fail(Code::kInvalidArgument, "it shut its VM down");
    if (machine.machine().vm().ran_out_of_memory())
      Fail(Code::kInvalidArgument, "it ran out of memory; see templates.build_memory_mib");
    throw Error(*error);
  }

  Task<> TryOut(const TemplateDefinition& definition) {
    Blueprint blueprint = co_await templates_.Fetch(site_.key.tenant, definition);
    const Admission::Reserved reservation = co_await site_.AwaitRoom(SizeOf(blueprint.settings));
    Backend& backend = site_.context.machines.backends().ForNewMachine();
    const auto prepared =
        co_await backend.Prepare(PinnedName(definition), std::move(blueprint), progress_);
    const std::unique_ptr<Machine> machine = co_await prepared->Start(site_.folder.path(), {});
    machine->Assign(backend, reservation);
    co_await prepared->Rehearse(*machine, Interpreter::kPython);
  }

  const BuildSite& site_;
  TemplateCache& templates_;
  const recipe::Stages stages_;
  StepInputs::BuiltStages built_;
  std::set<std::string> done_now_;  // Keys. Not even --no-cache runs a step twice for two stages.
  const Progress progress_ = [this](const std::string& line) { site_.log.Say(line); };
  uint32_t step_ = 0;
  uint32_t step_count_ = 1;
};

}  // namespace

Task<TemplateDefinition> BuildVersion(const BuildSite& site, const std::string& name) {
  Builder builder(site);
  co_return co_await builder.Build(name);
}

}  // namespace bulkhead
