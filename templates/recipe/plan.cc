#include "templates/recipe/plan.h"

#include "base/error.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "templates/recipe/dockerfile.h"
#include "templates/recipe/recipe.h"

namespace bulkhead::recipe {
namespace {

// What `ENV PATH=/opt/bin:$PATH` adds to, where the origin sets none.
constexpr const char* kUsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

constexpr std::string_view kPlatform = "linux/amd64";

// What Docker declares ahead of every Dockerfile. Steps run on the platform that they build for.
Variables PlatformArguments() {
  const auto [system, architecture] = Cut(kPlatform, '/');
  Variables arguments;
  for (const std::string side : {"BUILD", "TARGET"}) {
    arguments[side + "PLATFORM"] = kPlatform;
    arguments[side + "OS"] = system;
    arguments[side + "OSVERSION"] = "";
    arguments[side + "ARCH"] = architecture;
    arguments[side + "VARIANT"] = "";
  }
  return arguments;
}

void CheckPlatform(const std::string& platform) {
  const std::string name = ReplaceAll(ToLower(platform), "x86_64", "amd64");
  if (name != kPlatform && name != "amd64" && name != "linux" && name != "linux/amd64/v1")
    Fail(Code::kInvalidArgument, "templates are for {}, not {}", kPlatform, Quote(platform));
}

// Beside a digest, a tag is only a comment: Docker ignores it, and skopeo refuses it.
std::string WithoutIdleTag(const std::string& image) {
  const auto [name, digest] = Cut(image, '@');
  const size_t tag = name.find(':', name.rfind('/') + 1);
  if (tag == name.npos || digest.find(':') == digest.npos) return image;
  return Format("{}@{}", name.substr(0, tag), digest);
}

class Planner {
 public:
  Planner(const Recipe& recipe, const TemplateSettings& inherited)
      : recipe_(recipe), plan_{.settings = inherited} {
    for (const auto& [name, value] : PlatformArguments()) Declare(Format("{}={}", name, value));
    for (const Instruction& instruction : recipe.instructions()) {
      try {
        Follow(instruction);
      } catch (const Error& error) {
        Fail(Code::kInvalidArgument, "{}: {}", Whereabouts(instruction), error.what());
      }
    }
  }

  const Origin& origin() const { return origin_.value(); }
  const Plan& plan() const { return plan_; }

 private:
  void Follow(const Instruction& instruction) {
    TemplateSettings& settings = plan_.settings;
    switch (instruction.kind()) {
      case Instruction::FROM: {
        const std::vector<std::string> words = Expanded(instruction);  // And then its --platform.
        if (words.size() > 1) CheckPlatform(words[1]);
        origin_ = Origin{.location = words[0], .instruction = instruction};
        before_from_ = std::exchange(arguments_, {});
        return;
      }
      case Instruction::ARG:
        for (const std::string& word : Expanded(instruction)) Declare(word);
        return;
      case Instruction::ENV: {
        const std::vector<std::string> words = Expanded(instruction);
        for (size_t i = 0; i + 1 < words.size(); i += 2)
          (*settings.mutable_env())[words[i]] = words[i + 1];
        return;
      }
      case Instruction::USER:
        return settings.set_user(Expanded(instruction).at(0));
      case Instruction::CMD:
        settings.clear_ready_command();
        *settings.mutable_start_command() = instruction.words();
        return;
      case Instruction::WORKDIR:
        settings.set_workdir(Absolute(Expanded(instruction).at(0)));
        AddStep(instruction, {});
        return;
      case Instruction::RUN: {
        Step& step = AddStep(instruction, {instruction.words().begin(), instruction.words().end()});
        step.variables = Known();
        if (!instruction.user().empty()) step.user = instruction.user();
        return;
      }
      case Instruction::COPY:
        return AddCopy(instruction);
      default:
        Fail(Code::kInvalidArgument, "this worker does not know the instruction");
    }
  }

  void AddCopy(const Instruction& instruction) {
    Step& step = AddStep(instruction, Expanded(instruction));
    step.words.back() = Absolute(step.words.back());
    step.user = Expand(instruction.user(), Known());
    if (instruction.mode().empty()) return;
    const std::string mode = Expand(instruction.mode(), Known());
    if (mode.empty() || mode.size() > 4 || mode.find_first_not_of("01234567") != std::string::npos)
      Fail(Code::kInvalidArgument, "--chmod takes an octal mode such as 755, not {}", Quote(mode));
    step.mode = std::stoul(mode, nullptr, 8);
  }

  // Jobs in `base` run as `user`, yet a recipe's steps are root's until it names someone.
  Step& AddStep(const Instruction& instruction, std::vector<std::string> words) {
    const std::string& user = plan_.settings.user();
    return plan_.steps.emplace_back(
        Step{instruction, std::move(words), user.empty() ? "root" : user, Folder()});
  }

  void Declare(const std::string& word) {
    const auto [view, otherwise] = Cut(word, '=');
    const std::string name(view);
    if (name.empty()) Fail(Code::kInvalidArgument, "ARG needs NAME or NAME=VALUE");
    if (recipe_.build_args().contains(name)) {
      arguments_[name] = recipe_.build_args().at(name);
    } else if (name != word) {
      arguments_[name] = otherwise;
    } else if (before_from_.contains(name)) {
      arguments_[name] = before_from_[name];
    }
  }

  Variables Known() const {
    Variables known;
    if (origin_) known.insert(plan_.settings.env().begin(), plan_.settings.env().end());
    known.insert(arguments_.begin(), arguments_.end());
    return known;
  }

  std::vector<std::string> Expanded(const Instruction& instruction) const {
    Variables known = Known();
    known.emplace("PATH", kUsualPath);
    std::vector<std::string> words;
    for (const std::string& word : instruction.words()) words.push_back(Expand(word, known));
    if (words.empty()) Fail(Code::kInvalidArgument, "it needs an argument");
    return words;
  }

  std::string Folder() const {
    return plan_.settings.workdir().empty() ? "/home/user" : plan_.settings.workdir();
  }
  // One that ends in "." or ".." comes to end in a slash.
  std::string Absolute(const std::string& path) const {
    return (Path(Folder()) / path).lexically_normal();
  }

  const Recipe& recipe_;
  Plan plan_;
  std::optional<Origin> origin_;
  Variables arguments_;
  Variables before_from_;
};

// What is given beside the Dockerfile wins. Modules and variables add up.
void Override(TemplateSettings& settings, const TemplateSettings& given) {
  if (!given.start_command().empty()) settings.clear_start_command();
  if (!given.start_command().empty() || !given.ready_command().empty())
    settings.clear_ready_command();
  settings.MergeFrom(given);
  if (settings.workdir().size() > 1 && settings.workdir().ends_with('/'))
    settings.mutable_workdir()->pop_back();
  if (!settings.workdir().empty() && !settings.workdir().starts_with('/'))
    Fail(Code::kInvalidArgument, R"("workdir" must be an absolute path)");
}

}  // namespace

bool IsLocalTransport(std::string_view transport) {
  return transport == "oci" || transport == "oci-archive" || transport == "docker-archive";
}

bool IsStep(const Instruction& instruction) {
  const Instruction::Kind kind = instruction.kind();
  return kind == Instruction::RUN || kind == Instruction::COPY || kind == Instruction::WORKDIR;
}

std::string Step::Identity() const {
  std::string identity =
      Format("{} {} ", Instruction::Kind_Name(instruction.kind()), mode.value_or(~0U));
  const auto add = [&](std::string_view text) { identity += Format("{}:{}", text.size(), text); };
  add(user);
  add(folder);
  for (const auto& [name, value] : variables) add(Format("{}={}", name, value));
  identity += ';';
  std::ranges::for_each(words, add);
  return identity;
}

Origin FindOrigin(const Recipe& recipe) {
  Recipe beginning = recipe;
  auto& instructions = *beginning.mutable_instructions();
  const auto from = std::ranges::find(instructions, Instruction::FROM, &Instruction::kind);
  if (from == instructions.end()) Fail(Code::kInvalidArgument, "the recipe has no FROM");
  instructions.erase(from + 1, instructions.end());
  Origin origin = Planner(beginning, {}).origin();

  const std::string written = origin.location;
  const auto [transport, rest] = Cut(written, ':');
  if (written.starts_with("docker://")) {
    origin.transport = transport;
    origin.location = rest.substr(2);
  } else if (IsLocalTransport(transport)) {
    origin.transport = transport;
    origin.location = Cut(rest, ':').first;
    origin.image = Cut(rest, ':').second;
  }
  if (!origin.is_local()) origin.location = WithoutIdleTag(origin.location);
  if (origin.location.empty())
    Fail(Code::kInvalidArgument, "{}: FROM names nothing", Whereabouts(origin.instruction));
  return origin;
}

Plan MakePlan(const Recipe& recipe, const TemplateSettings& inherited) {
  Plan plan = Planner(recipe, inherited).plan();
  Override(plan.settings, recipe.settings());
  CheckSettings(plan.settings);
  return plan;
}

}  // namespace bulkhead::recipe
