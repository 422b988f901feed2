#include <filesystem>

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/completion.h"
#include "cli/help.h"
#include "cli/mistakes.h"
#include "cli/reading.h"
#include "cli/terminal/terminal.h"
#include "schemas/admin.pb.h"
#include "schemas/sandbox.pb.h"
#include "schemas/secret.pb.h"
#include "schemas/template.pb.h"

namespace bulkhead {

std::string_view BashCompletionScript();
std::string_view FishCompletionScript();
std::string_view ZshCompletionScript();

namespace {

struct WordsOptions {
  const CommandNode* root = nullptr;
  std::vector<std::string> words;
};

struct CompletionOptions {
  std::string shell;
};

Task<int> HelpCommand(const WordsOptions& options) {
  const Reading reading(*options.root, options.words);
  if (reading.unknown_command)
    Fail(Code::kInvalidArgument, "{}", *FindMistake(*options.root, options.words));
  Print(HelpText(*reading.command, TextWidth()));
  co_return 0;
}

Task<int> CompletionCommand(const CompletionOptions& options) {
  if (options.shell == "bash") {
    Print(BashCompletionScript());
  } else if (options.shell == "zsh") {
    Print(ZshCompletionScript());
  } else if (options.shell == "fish") {
    Print(FishCompletionScript());
  } else {
    Fail(Code::kInvalidArgument, "unknown shell {}; available: bash, zsh, fish",
         Quote(options.shell));
  }
  co_return 0;
}

bool BeginsAFileHere(const std::string& typed) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(".", ignored)) {
    if (!typed.empty() && entry.path().filename().native().starts_with(typed)) return true;
  }
  return false;
}

Task<> OfferSandboxes(ApiClient& api, std::string suffix, Completion& completion) {
  const auto list = co_await api.Call<SandboxList>("GET", "/v1/sandboxes");
  for (const Sandbox& sandbox : list.sandboxes()) {
    completion.Offer(sandbox.id() + suffix,
                     Format("{}, {}, created {}", ToLower(Sandbox::State_Name(sandbox.state())),
                            sandbox.template_(), Age(FromTimestamp(sandbox.created_at()))));
  }
}

Task<> OfferTemplates(ApiClient& api, Completion& completion) {
  const auto list = co_await api.Call<TemplateList>("GET", "/v1/templates");
  const bool wants_tag = completion.typed.find(':') != std::string::npos;
  for (const Template& each : list.templates()) {
    completion.Offer(each.name());
    if (!wants_tag) continue;
    for (const TemplateVersion& version : each.versions()) {
      for (const std::string& tag : version.tags()) completion.Offer(each.name() + ':' + tag);
    }
  }
}

// One request, for a list that wakes no sandbox.
Task<> OfferFromStack(Completion& completion) {
  const std::optional<ApiAccess> access = FindApi();
  if (!access) co_return;
  ApiClient api(*access);
  if (completion.referent == Referent::kSandbox) {
    co_await OfferSandboxes(api, "", completion);
  } else if (completion.referent == Referent::kPlace && !BeginsAFileHere(completion.typed)) {
    co_await OfferSandboxes(api, ":", completion);
  } else if (completion.referent == Referent::kTemplate) {
    co_await OfferTemplates(api, completion);
  } else if (completion.referent == Referent::kSnapshot) {
    const auto list = co_await api.Call<SnapshotList>("GET", "/v1/snapshots");
    for (const Snapshot& each : list.snapshots()) {
      completion.Offer(
          each.id(),
          Format("{}, {}",
                 each.name().empty() ? ToLower(Snapshot::Kind_Name(each.kind())) : each.name(),
                 Age(FromTimestamp(each.created_at()))));
    }
  } else if (completion.referent == Referent::kJob) {
    const auto list = co_await api.Call<JobList>("GET", "/v1/jobs?limit=20");
    for (const Job& job : list.jobs()) {
      completion.Offer(job.id(), Format("{}, submitted {}", ToLower(Job::State_Name(job.state())),
                                        Age(FromTimestamp(job.submitted_at()))));
    }
  } else if (completion.referent == Referent::kSecret) {
    const auto list = co_await api.Call<SecretList>("GET", "/v1/secrets");
    for (const SecretInfo& info : list.secrets())
      completion.Offer(info.name(), Join(info.hosts(), ", "));
  } else if (completion.referent == Referent::kKey) {
    const auto list = co_await api.Call<ApiKeyList>("GET", "/v1/keys");
    for (const ApiKey& key : list.keys())
      completion.Offer(key.id(), Format("{} {}", key.tenant(), key.name()));
  }
}

Task<int> CompleteCommand(const WordsOptions& options) {
  Completion completion = Complete(*options.root, options.words);
  // Someone is waiting at a prompt, so a stack that is slow or refuses offers nothing.
  co_await Failure(Within(1s, OfferFromStack(completion)));
  Print(completion.ToText());
  co_return 0;
}

}  // namespace

void AddHelpCommands(Subcommand root) {
  Subcommand help = root.Add("help", "Show a command's options and examples");
  WordsOptions& topic = help.Runs(HelpCommand, kUsageError);
  topic.root = &root.node();
  help.Option("command", topic.words, "COMMAND...", "Such as `run` or `sandbox cp`")
      .Names(Referent::kCommand);

  Subcommand completion = root.Add("completion", "Print a shell's script for completing with Tab");
  completion
      .Required("SHELL", completion.Runs(CompletionCommand, kUsageError).shell, "bash, zsh or fish")
      .Offers({"bash", "zsh", "fish"});
  completion.Note(
      "The package installs these. Otherwise, put this in the shell's start-up file:\n"
      "  bash  source <(bulkhead completion bash)\n"
      "  zsh   source <(bulkhead completion zsh)    # after compinit\n"
      "  fish  bulkhead completion fish | source");

  Subcommand complete = root.Add("__complete", "List what the last word may become");
  WordsOptions& line = complete.Runs(CompleteCommand);
  line.root = &root.node();
  complete.Option("words", line.words, "WORD...", "The command line so far, after --");
}

}  // namespace bulkhead
