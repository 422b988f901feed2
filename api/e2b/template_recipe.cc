#include "api/e2b/template_recipe.h"

#include "api/e2b/routes.h"
#include "api/e2b/template_names.h"
#include "templates/recipe/recipe.h"

namespace bulkhead::e2b {
namespace {

// These two take their argument as $0. An image need not have bash, or any tool that adds a user.
constexpr const char* kInBash =
    R"(command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0")";
constexpr const char* kEnsureUser = R"sh(grep -qs "^$0:" /etc/passwd && exit
id=1000
while grep -qs ":$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
mkdir -p "/home/$0" /etc/sudoers.d
echo "$0:x:$id:$id::/home/$0:$(command -v bash || echo /bin/sh)" >>/etc/passwd
echo "$0:x:$id:" >>/etc/group
[ ! -e /etc/shadow ] || echo "$0:*:::::::" >>/etc/shadow
echo "$0 ALL=(ALL:ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$0"
chown "$id:$id" "/home/$0")sh";

Instruction RunWith(const char* script, const std::string& argument, const std::string& user,
                    std::string text) {
  Instruction run = recipe::ShellInstruction(script, user);
  run.add_words(argument);
  run.set_text(std::move(text));
  return run;
}

// The upload holds only what a pattern matched, so its folder stands for it.
std::string SourceFor(const std::string& pattern) {
  const size_t wildcard = pattern.find_first_of("*?[{");
  if (wildcard == std::string::npos) return pattern;
  return "./" + pattern.substr(0, pattern.rfind('/', wildcard) + 1);
}

class Translator {
 public:
  Translator(const BuildSteps& wanted, bool has_own_user) : force_(wanted.force()) {
    Begin(wanted, has_own_user);
    for (const BuildSteps::Step& step : wanted.steps()) Translate(step);
    TemplateSettings& settings = *recipe_.mutable_settings();
    if (!wanted.start_cmd().empty())
      *settings.mutable_start_command() = RunWith(kInBash, wanted.start_cmd(), "", "").words();
    if (!wanted.ready_cmd().empty()) {
      *settings.mutable_ready_command() = RunWith(kInBash, wanted.ready_cmd(), "", "").words();
      settings.set_ready_timeout_ms(10min / 1ms);
    }
  }

  const Recipe& recipe() const { return recipe_; }

 private:
  void Begin(const BuildSteps& wanted, bool has_own_user) {
    const bool is_base =
        wanted.from_image().empty() || Cut(wanted.from_image(), ':').first == "e2bdev/base";
    std::string origin = is_base ? "base" : "docker://" + wanted.from_image();
    if (!wanted.from_template().empty()) origin = NativeTemplate(wanted.from_template());
    Add(recipe::MakeInstruction(Instruction::FROM, {origin}));
    if (origin.starts_with("docker://")) {
      Become("user");
      Add(recipe::MakeInstruction(Instruction::WORKDIR, {"/home/user"}));
    } else if (!has_own_user) {
      Add(recipe::MakeInstruction(Instruction::USER, {user_}));
    }
  }

  void Translate(const BuildSteps::Step& step) {
    force_ |= step.force();
    const auto argument = [&](int i) { return i < step.args_size() ? step.args(i) : ""; };
    if (argument(0).empty())
      Fail(Code::kInvalidArgument, "the step {} has no argument", Quote(step.type()));
    if (step.type() == "RUN") {
      Add(RunWith(kInBash, argument(0), argument(1), "RUN " + argument(0)));
    } else if (step.type() == "COPY") {
      Instruction& copy =
          Add(recipe::MakeInstruction(Instruction::COPY, {SourceFor(argument(0)), argument(1)}));
      copy.set_user(argument(2).empty() ? user_ : argument(2));
      copy.set_mode(argument(3));
      copy.set_upload(UploadOf(step.files_hash()).str());
    } else if (step.type() == "ENV") {
      Add(recipe::MakeInstruction(Instruction::ENV, {step.args().begin(), step.args().end()}));
    } else if (step.type() == "WORKDIR") {
      Add(recipe::MakeInstruction(Instruction::WORKDIR, {argument(0)}));
    } else if (step.type() == "USER") {
      Become(argument(0));
    } else {
      FailUnsupported("the build step " + Quote(step.type()));
    }
  }

  void Become(const std::string& user) {
    if (IsName(user, 32) && user != "root" && !ParseNumber<uint32_t>(user))
      Add(RunWith(kEnsureUser, user, "root", "USER " + user));
    Add(recipe::MakeInstruction(Instruction::USER, {user_ = user}));
  }

  Instruction& Add(Instruction instruction) {
    instruction.set_no_cache(force_);
    return *recipe_.add_instructions() = std::move(instruction);
  }

  Recipe recipe_;
  std::string user_ = "user";
  bool force_;
};

}  // namespace

Recipe RecipeOf(const BuildSteps& wanted, bool has_own_user) {
  if (wanted.has_from_image_registry())
    FailUnsupported("a registry's credentials in a build; use `bulkhead template build --secret`");
  return Translator(wanted, has_own_user).recipe();
}

UploadId UploadOf(const std::string& files_hash) { return UploadId("e2b-" + files_hash); }

}  // namespace bulkhead::e2b
