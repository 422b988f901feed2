#include "cli/commands/template_options.h"

#include <fcntl.h>

#include "base/bytes.h"
#include "base/sha256.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "base/text/utf8.h"
#include "cli/arguments.h"
#include "cli/commands/snapshot_names.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "templates/built_in.h"
#include "templates/recipe/dockerfile.h"
#include "templates/recipe/pack.h"
#include "templates/recipe/recipe.h"
#include "templates/recipe/stages.h"

namespace bulkhead {
namespace {

using Words = google::protobuf::RepeatedPtrField<std::string>;

// "a,b c" is three. A comma within pip's "x>=1,<2" or "x[a,b]" separates nothing.
void AddListed(const std::vector<std::string>& values, Words& words) {
  for (const std::string& value : values) {
    std::string word;
    for (size_t i = 0; i <= value.size(); ++i) {
      const char c = i < value.size() ? value[i] : ' ';
      const bool in_brackets =
          word.find('[') != std::string::npos && word.find(']') == std::string::npos;
      const bool before_bound = value.find_first_of("<>=!~", i) == i + 1;
      if (c != ' ' && (c != ',' || in_brackets || before_bound)) {
        word += c;
      } else if (!word.empty()) {
        words.Add(ToValidUtf8(std::exchange(word, "")));
      }
    }
  }
}

void SetShellCommand(const std::string& script, Words& words) {
  if (script.empty()) return;
  for (const std::string& word : {std::string("/bin/sh"), std::string("-c"), TextArgument(script)})
    words.Add(std::string(word));
}

TemplateSettings SettingsOf(const TemplateOptions& options) {
  TemplateSettings settings;
  options.size.ApplyTo(settings);
  AddListed(options.preload, *settings.mutable_preload());
  if (!options.rehearsal.empty()) settings.set_rehearsal(ReadTextFile(options.rehearsal, 1_MiB));
  SetShellCommand(options.start, *settings.mutable_start_command());
  SetShellCommand(options.ready, *settings.mutable_ready_command());
  if (const auto seconds = options.ready_timeout) {
    if (!(*seconds > 0 && *seconds <= 3600))
      Fail(Code::kInvalidArgument, "--ready-timeout takes up to 3600 seconds");
    settings.set_ready_timeout_ms(ToMilliseconds("--ready-timeout", *seconds));
  }
  return settings;
}

// Nothing if the options alone describe the template.
std::optional<Path> FindDockerfile(const TemplateOptions& options, const std::string& template_name,
                                   bool described) {
  if (!options.dockerfile.empty()) return options.dockerfile;
  if (!options.from.empty() || !options.snapshot.empty() || (options.folder.empty() && described))
    return std::nullopt;
  const Path folder = options.folder.empty() ? "." : options.folder;
  if (!Exists(folder)) Fail(Code::kNotFound, "there is no folder {}", Quote(folder.native()));
  for (const char* name : {"Dockerfile", "dockerfile", "Containerfile", "e2b.Dockerfile"}) {
    if (Exists(folder / name)) return folder / name;
  }
  if (options.folder.empty() && IsBuiltIn(template_name)) return std::nullopt;
  Fail(Code::kNotFound,
       "there is no Dockerfile in {}; write one, or give --apt, --pip, --npm or --from",
       Quote(folder.native()));
}

Task<std::string> UploadFolder(ApiClient& api, const Path& folder, const Path& ignore_file,
                               const std::vector<std::string>& sources) {
  Fd tar = OpenFile(std::filesystem::temp_directory_path(), O_TMPFILE | O_RDWR);
  recipe::PackContext(folder, ignore_file, sources, tar);
  const off_t size = lseek(tar.get(), 0, SEEK_CUR);
  Sha256 hash;
  for (off_t offset = 0; offset < size; offset += 1_MiB) hash.Add(ReadAt(tar.get(), offset, 1_MiB));
  const std::string id = hash.Finish();
  if (size > off_t{16_MiB}) PrintToStderr(Format("Sending {} MiB of files\n", size >> 20));
  lseek(tar.get(), 0, SEEK_SET);
  co_await WaitFor("the files to be sent", api.Upload("/v1/uploads/" + id, std::move(tar)));
  co_return id;
}

}  // namespace

void TemplateOptions::AddTo(Subcommand& command) {
  command
      .Option("folder", folder, "FOLDER", "Has the Dockerfile and what it copies (default: here)")
      .Names(Referent::kFolder);
  command.Option("-f,--file", dockerfile, "FILE", "The Dockerfile, if it is elsewhere")
      .Names(Referent::kFile);
  command
      .Option("--from", from, "ORIGIN",
              "With no Dockerfile: a template (default base), a registry's image, or oci:FOLDER, "
              "oci-archive:FILE or docker-archive:FILE")
      .Names(Referent::kTemplate);
  command.Option("--snapshot", snapshot, "SNAPSHOT", "With no Dockerfile: the files of a snapshot")
      .Names(Referent::kSnapshot);
  command.Option("--target", target, "STAGE", "The stage to build (default: the last)");
  command.Option("--apt", apt, "PACKAGES", "Debian packages to install, with commas");
  command.Option("--pip", pip, "PACKAGES", "Python packages to install");
  command.Option("--npm", npm, "PACKAGES", "Node packages to install");
  command.Option("--build-arg", build_args, "NAME=VALUE", "The value of an ARG");
  command.Option("-t,--tag", tags, "TAG", "A tag for the version (default latest)");
  command.Flag("--no-cache", no_cache, "Pull the image and run every step again");
  size.AddTo(command, "inherited");
  command.Option("--preload", preload, "MODULES", "Python modules that jobs find loaded");
  command
      .Option("--rehearsal", rehearsal, "FILE", "A script like your jobs, which warms each VM up")
      .Names(Referent::kFile);
  command.Flag("--entrypoint", entrypoint, "Have ENTRYPOINT and CMD already running in every VM");
  command.Flag("--no-entrypoint", no_entrypoint, "Start nothing, not even the Dockerfile's CMD");
  command.Option("--start", start, "COMMAND", "What is already running in every VM; replaces CMD");
  command.Option("--ready", ready, "COMMAND", "What succeeds once that is ready");
  command.Option("--ready-timeout", ready_timeout, "SECONDS",
                 "How long that may take (default 120)");
  egress.AddTo(command);
  command.Under("Network").Flag("--offline", offline,
                                "Give the build no network (default: the public internet)");
}

Task<TemplateBuildSpec> TemplateOptions::ToSpec(const std::string& name, ApiClient& api) const {
  TemplateBuildSpec spec;
  spec.set_from(ToValidUtf8(from));
  if (!from.empty() && !snapshot.empty())
    Fail(Code::kInvalidArgument, "give --from or --snapshot, but not both");
  if (!snapshot.empty()) spec.set_from("snapshot://" + co_await SnapshotIdOf(snapshot));
  AddListed(apt, *spec.mutable_apt());
  AddListed(pip, *spec.mutable_pip());
  AddListed(npm, *spec.mutable_npm());
  const bool described = spec.ByteSizeLong() > 0 || IsReserved(name);
  const std::optional<Path> recipe_file = FindDockerfile(*this, name, described);
  if (recipe_file) {
    spec.set_dockerfile(ReadTextFile(*recipe_file, 1_MiB));
    recipe::ParseDockerfile(spec.dockerfile());  // An empty one would be taken for none.
  }
  *spec.mutable_settings() = SettingsOf(*this);
  SetPairs("--build-arg", build_args, *spec.mutable_build_args());
  AddListed(tags, *spec.mutable_tags());
  spec.set_no_cache(no_cache);
  spec.set_target(TextArgument(target));
  if (entrypoint && no_entrypoint)
    Fail(Code::kInvalidArgument, "--entrypoint and --no-entrypoint contradict each other");
  if (entrypoint || no_entrypoint) spec.set_run_entrypoint(entrypoint);

  JobSpec network;
  co_await egress.ApplyTo(network);
  if (offline && network.has_egress())
    Fail(Code::kInvalidArgument, "--offline goes with no other network option");
  *spec.mutable_egress() = network.egress();
  if (!offline && egress.allow.empty() && egress.policy.empty())
    spec.mutable_egress()->set_public_internet(true);

  // An archive that --from names may be anywhere, and its own folder is then the context.
  Path top = folder.empty() ? "." : folder;
  const auto [transport, rest] = Cut(spec.from(), ':');
  if (recipe::IsLocalTransport(transport)) {
    const std::string_view file = Cut(rest, ':').first;
    if (!Exists(top / file)) Fail(Code::kNotFound, "there is no file {}", Quote(file));
    const Path whole = std::filesystem::canonical(top / file);
    top = whole.parent_path();
    spec.set_from(Format("{}:{}{}", transport, ToValidUtf8(whole.filename().native()),
                         rest.substr(file.size())));
  }
  spec.set_context("unsent");
  const Recipe recipe = recipe::MakeRecipe(spec);
  spec.clear_context();
  if (recipe.instructions().empty()) co_return spec;
  const std::vector<std::string> sources = recipe::ContextSources(recipe::Stages(recipe));
  // As in Docker, a Dockerfile may have its own.
  Path ignore_file = recipe_file.value_or("").native() + ".dockerignore";
  if (!recipe_file || !Exists(ignore_file)) ignore_file = top / ".dockerignore";
  const bool copies =
      std::ranges::count(recipe.instructions(), Instruction::COPY, &Instruction::kind) > 0;
  spec.set_context(
      sources.empty() && !copies ? "" : co_await UploadFolder(api, top, ignore_file, sources));
  co_return spec;
}

}  // namespace bulkhead
