#include "templates/recipe/recipe.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "model/job_spec.h"
#include "templates/recipe/dockerfile.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {
namespace {

struct Installer {
  const char* field;
  const google::protobuf::RepeatedPtrField<std::string>& packages;
  const char* script;  // The packages are its arguments.
};

constexpr const char* kAptScript = R"(export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install --yes --no-install-recommends "$@"
apt-get clean)";

constexpr const char* kPipScript =
    R"(PIP_ROOT_USER_ACTION=ignore python3 -m pip install --no-cache-dir "$@")";

// Node looks in /node_modules from every folder, for `import` as for `require`.
constexpr const char* kNpmScript = R"sh(npm install --global --no-audit --no-fund "$@"
[ -e /node_modules ] || ln -s "$(npm root --global)" /node_modules)sh";

Instruction InstallInstruction(const Installer& installer) {
  Instruction run = ShellInstruction(installer.script, "root");
  run.set_words(1, "-ec");
  run.add_words(installer.field);
  for (const std::string& package : installer.packages) {
    if (package.empty() || package.starts_with('-') || package.find('\0') != std::string::npos)
      Fail(Code::kInvalidArgument, R"({} in "{}" is not a package)", Quote(package),
           installer.field);
    run.add_words(package);
  }
  run.set_text(Format("{} install {}", installer.field, Join(installer.packages, " ")));
  return run;
}

// No stage can need a later one.
void EndAfterStage(std::vector<Instruction>& instructions, const std::string& name) {
  const auto from = std::ranges::find(instructions, ToLower(name), &Instruction::stage);
  if (from == instructions.end())
    Fail(Code::kInvalidArgument, "the target {} is no stage of the Dockerfile", Quote(name));
  instructions.erase(
      std::ranges::find(from + 1, instructions.end(), Instruction::FROM, &Instruction::kind),
      instructions.end());
}

void RequireWithin(std::string_view field, uint32_t value, uint32_t least, uint32_t most) {
  if (value != 0 && (value < least || value > most))
    Fail(Code::kInvalidArgument, R"("{}" is {}; it must be from {} to {})", field, value, least,
         most);
}

}  // namespace

Instruction ShellInstruction(const std::string& script, const std::string& user) {
  Instruction run;
  run.set_kind(Instruction::RUN);
  run.set_text("RUN " + script);
  run.set_user(user);
  for (const char* word : {"/bin/sh", "-c"}) run.add_words(word);
  run.add_words(script);
  return run;
}

Instruction MakeInstruction(Instruction::Kind kind, const std::vector<std::string>& words) {
  Instruction instruction;
  instruction.set_kind(kind);
  instruction.set_text(Format("{} {}", Instruction::Kind_Name(kind), Join(words, " ")));
  for (const std::string& word : words) instruction.add_words(ProtectQuotes(word));
  return instruction;
}

void CheckSettings(const TemplateSettings& settings) {
  RequireWithin("vcpus", settings.vcpus(), 1, 32);
  RequireWithin("memoryMib", settings.memory_mib(), 192, 1 << 20);
  RequireWithin("diskMib", settings.disk_mib(), 16, 1 << 20);
  RequireWithin("readyTimeoutMs", settings.ready_timeout_ms(), 1, 3'600'000);
  if (settings.memory_mib() % 2 != 0) Fail(Code::kInvalidArgument, R"("memoryMib" must be even)");
  for (const std::string& module : settings.preload()) {
    if (!IsName(ReplaceAll(module, ".", "_"), 200) || module.find('-') != std::string::npos)
      Fail(Code::kInvalidArgument, R"({} in "preload" is not a module's name)", Quote(module));
  }
  CheckVariables(settings.env());
  if (settings.ByteSizeLong() > 256_KiB)
    Fail(Code::kInvalidArgument, "the settings are over 256 KiB");
}

Recipe MakeRecipe(const TemplateBuildSpec& spec) {
  Recipe recipe;
  if (spec.dockerfile().empty() && spec.from().empty() && spec.apt().empty() &&
      spec.pip().empty() && spec.npm().empty() && spec.settings().ByteSizeLong() == 0) {
    return recipe;
  }
  CheckSettings(spec.settings());
  CheckVariables(spec.build_args());
  *recipe.mutable_settings() = spec.settings();
  *recipe.mutable_build_args() = spec.build_args();
  *recipe.mutable_egress() = spec.egress();
  if (spec.has_run_entrypoint()) recipe.set_run_entrypoint(spec.run_entrypoint());
  if (!spec.has_egress()) recipe.mutable_egress()->set_public_internet(true);

  std::vector<Instruction> instructions;
  if (spec.dockerfile().empty()) {
    instructions = {
        MakeInstruction(Instruction::FROM, {spec.from().empty() ? "base" : spec.from()})};
    const Variables in_order(spec.build_args().begin(), spec.build_args().end());
    for (const auto& [name, value] : in_order)
      instructions.push_back(MakeInstruction(Instruction::ARG, {name}));
  } else {
    if (!spec.from().empty())
      Fail(Code::kInvalidArgument, R"(give "dockerfile" or "from", but not both)");
    instructions = ParseDockerfile(spec.dockerfile());
  }
  if (!spec.target().empty()) EndAfterStage(instructions, spec.target());
  for (const Installer& installer :
       {Installer{"apt", spec.apt(), kAptScript}, Installer{"pip", spec.pip(), kPipScript},
        Installer{"npm", spec.npm(), kNpmScript}}) {
    if (!installer.packages.empty()) instructions.push_back(InstallInstruction(installer));
  }
  for (Instruction& instruction : instructions) {
    if (instruction.kind() == Instruction::COPY && spec.context().empty() &&
        !instruction.on_build() && !FlagOf(instruction, "from") && instruction.documents().empty())
      Fail(Code::kInvalidArgument, R"({}: COPY needs a "context")", LocationOf(instruction));
    instruction.set_upload(spec.context());
    instruction.set_no_cache(spec.no_cache());
    *recipe.add_instructions() = std::move(instruction);
  }
  return recipe;
}

}  // namespace bulkhead::recipe
