#include "templates/recipe/plan.h"

#include <sys/stat.h>

#include <set>

#include "base/bytes.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "templates/recipe/dockerfile.h"
#include "templates/recipe/file_mode.h"
#include "templates/recipe/mount.h"
#include "templates/recipe/recipe.h"

namespace bulkhead::recipe {
namespace {

// What `ENV PATH=/opt/bin:$PATH` adds to, where the origin sets none.
constexpr const char* kUsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// What is given beside the Dockerfile wins. Modules and variables add up.
void Override(TemplateSettings& settings, const TemplateSettings& given) {
  if (!given.start_command().empty()) settings.clear_start_command();
  if (!given.start_command().empty() || !given.ready_command().empty())
    settings.clear_ready_command();
  if (given.has_image()) settings.clear_image();
  settings.MergeFrom(given);
  if (settings.workdir().size() > 1 && settings.workdir().ends_with('/'))
    settings.mutable_workdir()->pop_back();
  if (!settings.workdir().empty() && !settings.workdir().starts_with('/'))
    Fail(Code::kInvalidArgument, R"("workdir" must be an absolute path)");
}

class Planner {
 public:
  Planner(const Stages& stages, const Stage& stage, const TemplateSettings& inherited)
      : stages_(stages), stage_(stage), plan_{.settings = inherited} {}

  void Follow(const Instruction& instruction) {
    NoteVariables();
    switch (instruction.kind()) {
      case Instruction::FROM:
        stage_has_cmd_ = false;
        return;
      case Instruction::ARG:
        for (const std::string& word : Expanded(instruction)) Declare(word);
        return;
      case Instruction::ENV:
        return Assign(instruction, *settings().mutable_env());
      case Instruction::LABEL:
        return Assign(instruction, *image().mutable_labels());
      case Instruction::EXPOSE:
        return Expose(instruction);
      case Instruction::USER:
        return settings().set_user(Expanded(instruction).at(0));
      case Instruction::SHELL:
        *image().mutable_shell() = instruction.words();
        return;
      case Instruction::CMD:
        stage_has_cmd_ = wrote_cmd_ = true;
        return SetCommand(instruction, *image().mutable_cmd());
      case Instruction::ENTRYPOINT:
        wrote_entrypoint_ = true;
        if (!stage_has_cmd_) image().clear_cmd();
        return SetCommand(instruction, *image().mutable_entrypoint());
      case Instruction::WORKDIR:
        settings().set_workdir(Absolute(Expanded(instruction).at(0)));
        own_folders_.insert(Folder());
        AddStep(Step::Action::kMakeFolders, instruction, {Folder()});
        return;
      case Instruction::VOLUME:
        return AddVolumes(instruction);
      case Instruction::RUN:
        return AddRun(instruction);
      case Instruction::ADD:
      case Instruction::COPY:
        return AddCopy(instruction);
      case Instruction::HEALTHCHECK:
      case Instruction::MAINTAINER:
      case Instruction::STOPSIGNAL:
        return;
      default:
        Fail(Code::kInvalidArgument, "this worker does not know the instruction");
    }
  }

  // For the stage that becomes the template.
  void Conclude() {
    const Recipe& recipe = stages_.recipe();
    if (recipe.has_run_entrypoint() || (wrote_cmd_ && !wrote_entrypoint_)) {
      settings().clear_start_command();
      settings().clear_ready_command();
      if (recipe.run_entrypoint()) *settings().mutable_start_command() = image().entrypoint();
      if (recipe.run_entrypoint() || !recipe.has_run_entrypoint())
        settings().mutable_start_command()->MergeFrom(image().cmd());
    }
    Override(settings(), recipe.settings());
    CheckSettings(settings());
    if (!settings().user().empty() || own_folders_.empty()) return;
    Instruction unseen;
    unseen.set_text("giving the recipe's folders to the user");
    plan_.steps.push_back(
        {Step::Action::kHandOver, unseen, {own_folders_.begin(), own_folders_.end()}});
  }

  Plan& plan() { return plan_; }

 private:
  using Words = google::protobuf::RepeatedPtrField<std::string>;

  TemplateSettings& settings() { return plan_.settings; }
  ImageConfig& image() { return *plan_.settings.mutable_image(); }

  void AddRun(const Instruction& instruction) {
    Words command;
    SetCommand(instruction, command);
    Step& step = AddStep(Step::Action::kRun, instruction, {command.begin(), command.end()});
    step.variables = known_;
    for (const auto& [name, value] : stages_.recipe().build_args()) {
      if (ToLower(name).ends_with("_proxy"))
        step.variables.emplace(name, value);  // They need no ARG.
    }
    if (!instruction.user().empty()) step.user = instruction.user();
    step.offline = Flag(instruction, "network") == "none";
    for (const Instruction::Flag& flag : instruction.flags()) {
      if (flag.name() == "mount")
        AddMount(step, Expand(flag.value()), SourceOf(flag.value()), stages_.recipe().egress());
    }
    for (const Instruction::HereDocument& script : instruction.documents())
      step.mounts.push_back(FileMount(kScriptPlace, script.text(), 0755));
  }

  void AddCopy(const Instruction& instruction) {
    const std::vector<std::string> words = Expanded(instruction);
    Step& step = AddStep(Step::Action::kCopy, instruction, {Absolute(words.back())});
    step.user = Expand(instruction.user());
    step.mode = Expand(instruction.mode());
    if (!step.mode.empty()) ChangeMode(0, step.mode);
    if (step.user.empty()) own_folders_.insert(step.words[0]);

    auto document = instruction.documents().begin();
    for (size_t i = 0; i + 1 < words.size(); ++i) {
      const bool is_document = document != instruction.documents().end() &&
                               instruction.words(static_cast<int>(i)).starts_with("<<");
      Files files = is_document ? FilesOf(*document++) : FilesOf(instruction, words[i]);
      // Neighbours are read together.
      if (!is_document && !files.is_remote() && !step.files.empty() &&
          step.files.back().kind == files.kind) {
        step.files.back().sources.add_patterns(words[i]);
      } else {
        step.files.push_back(std::move(files));
      }
    }
  }

  Files FilesOf(const Instruction::HereDocument& document) {
    Files files{.kind = Files::Kind::kGiven};
    files.given.set_name(Path(document.name()).filename());
    files.given.set_alone(true);
    files.given.set_mode(S_IFREG | 0644);
    files.given.set_data(document.expands() ? expander_.Document(document.text(), for_words_)
                                            : document.text());
    return files;
  }

  Files FilesOf(const Instruction& instruction, const std::string& source) {
    const bool adds = instruction.kind() == Instruction::ADD;
    Files files{.kind = KindOfSource(source)};
    if (files.is_remote() && !adds) Fail(Code::kInvalidArgument, "COPY takes no URL; use ADD");
    if (const std::optional<std::string> from = FlagOf(instruction, "from"))
      files = {.kind = Files::Kind::kStage, .stage = SourceOf(*from)};
    files.sources.add_patterns(source);
    files.sources.set_keep_parents(Flag(instruction, "parents") == "true");
    for (const Instruction::Flag& flag : instruction.flags()) {
      if (flag.name() == "exclude") files.sources.add_excludes(Expand(flag.value()));
    }
    const std::string unpack = Flag(instruction, "unpack");
    files.unpacks = unpack.empty() ? adds && !files.is_remote() : unpack == "true";
    files.keeps_git_folder = Flag(instruction, "keep-git-dir") == "true";
    files.checksum = Flag(instruction, "checksum");
    if (!files.checksum.empty() && !files.is_remote())
      Fail(Code::kInvalidArgument, "--checksum is for a URL");
    return files;
  }

  // A container would find them there.
  void AddVolumes(const Instruction& instruction) {
    std::vector<std::string> folders = Expanded(instruction);
    for (std::string& folder : folders) own_folders_.insert(folder = Absolute(folder));
    AddStep(Step::Action::kMakeFolders, instruction, std::move(folders));
  }

  // Jobs in `base` run as `user`, yet a recipe's steps are root's until it names someone.
  Step& AddStep(Step::Action action, const Instruction& instruction,
                std::vector<std::string> words) {
    const std::string& user = settings().user();
    return plan_.steps.emplace_back(
        Step{action, instruction, std::move(words), user.empty() ? "root" : user, Folder()});
  }

  void SetCommand(const Instruction& instruction, Words& command) {
    command.Clear();
    if (instruction.for_shell()) command = settings().image().shell();
    if (instruction.for_shell() && command.empty()) {
      for (const char* word : {"/bin/sh", "-c"}) command.Add(word);
    }
    command.MergeFrom(instruction.words());
  }

  void Assign(const Instruction& instruction,
              google::protobuf::Map<std::string, std::string>& values) {
    const std::vector<std::string> words = Expanded(instruction);
    for (size_t i = 0; i + 1 < words.size(); i += 2) values[words[i]] = words[i + 1];
  }

  void Expose(const Instruction& instruction) {
    std::set<std::string> ports(image().exposed_ports().begin(), image().exposed_ports().end());
    for (const std::string& port : SplitWords(Join(Expanded(instruction), " ")))
      ports.insert(port.find('/') == std::string::npos ? port + "/tcp" : ToLower(port));
    image().mutable_exposed_ports()->Assign(ports.begin(), ports.end());
  }

  void Declare(const std::string& word) {
    const auto [view, otherwise] = Cut(word, '=');
    const std::string name(view);
    if (name.empty()) Fail(Code::kInvalidArgument, "ARG needs NAME or NAME=VALUE");
    if (stages_.recipe().build_args().contains(name)) {
      arguments_[name] = stages_.recipe().build_args().at(name);
    } else if (name != word) {
      arguments_[name] = otherwise;
    } else if (stages_.arguments().contains(name)) {
      arguments_[name] = stages_.arguments().at(name);
    }
  }

  // As they are before an instruction, which does not see what it sets itself.
  void NoteVariables() {
    known_ = {settings().env().begin(), settings().env().end()};
    known_.insert(arguments_.begin(), arguments_.end());
    size_t bytes = 0;
    for (const auto& [name, value] : known_) bytes += name.size() + value.size() + 64;
    if (bytes > 512_KiB) Fail(Code::kInvalidArgument, "the variables before it are over 512 KiB");
    for_words_ = known_;
    for_words_.emplace("PATH", kUsualPath);
  }

  std::string Expand(std::string_view word) { return expander_.Word(word, for_words_); }
  std::string Flag(const Instruction& instruction, std::string_view name) {
    return Expand(FlagOf(instruction, name).value_or(""));
  }

  std::vector<std::string> Expanded(const Instruction& instruction) {
    std::vector<std::string> words;
    for (const std::string& word : instruction.words()) words.push_back(Expand(word));
    if (words.empty()) Fail(Code::kInvalidArgument, "it needs an argument");
    return words;
  }

  const Stage* SourceOf(const std::string& flag_value) const {
    return stage_.sources.contains(flag_value) ? stage_.sources.at(flag_value) : nullptr;
  }

  std::string Folder() const {
    return plan_.settings.workdir().empty() ? "/home/user" : plan_.settings.workdir();
  }
  // One that ends in "." or ".." comes to end in a slash.
  std::string Absolute(const std::string& path) const {
    return (Path(Folder()) / path).lexically_normal();
  }

  const Stages& stages_;
  const Stage& stage_;
  Plan plan_;
  Expander expander_;
  Variables arguments_;
  Variables known_;
  Variables for_words_;
  std::set<std::string> own_folders_;
  bool stage_has_cmd_ = false;
  bool wrote_cmd_ = false;
  bool wrote_entrypoint_ = false;
};

}  // namespace

bool IsStep(const Instruction& instruction) {
  const Instruction::Kind kind = instruction.kind();
  return kind == Instruction::RUN || kind == Instruction::COPY || kind == Instruction::ADD ||
         kind == Instruction::WORKDIR || kind == Instruction::VOLUME;
}

Plan MakePlan(const Stages& stages, const Stage& stage, const TemplateSettings& inherited) {
  Planner planner(stages, stage, inherited);
  for (const Instruction* instruction : stage.instructions)
    At(*instruction, [&] { planner.Follow(*instruction); });
  if (&stage == &stages.target()) planner.Conclude();
  return std::move(planner.plan());
}

}  // namespace bulkhead::recipe
