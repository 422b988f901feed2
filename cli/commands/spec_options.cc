#include "cli/commands/spec_options.h"

#include <span>

#include "base/error.h"
#include "base/io/files.h"
#include "base/io/relative_path.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/snapshot_names.h"
#include "cli/terminal/standard_input.h"
#include "model/job_spec.h"
#include "model/languages.h"
#include "schemas/template.pb.h"

namespace bulkhead {
namespace {

// Nothing if it is for the server to tell, which knows its operator's languages too.
std::string GuessLanguage(const Path& file, std::string_view text) {
  const std::string extension = ToLower(file.extension().native());
  const std::string_view shebang = text.starts_with("#!") ? Trim(Cut(text, '\n').first) : "";
  const auto mentions = [&](std::string_view word) { return shebang.find(word) != shebang.npos; };
  if (extension == ".py") return "python";
  if (extension == ".js" || extension == ".mjs" || extension == ".cjs") return "javascript";
  if (extension == ".sh" || extension == ".bash") return "bash";
  if (mentions("python")) return "python";
  if (mentions("node")) return "javascript";
  if (mentions("bash") || mentions("/sh") || mentions(" sh")) return "bash";
  if (file == "-") return "python";
  if (!extension.empty()) return "";
  Fail(Code::kInvalidArgument, "cannot tell the language of {}; add --lang, as in --lang python",
       Quote(file.native()));
}

void SetScript(JobSpec& spec, const Path& file, const std::string& language) {
  if (file != "-" && file.native().find_first_of("./") == std::string::npos && !Exists(file)) {
    Fail(Code::kNotFound, "there is no file {}; for code add -c, and for a command, --exec",
         Quote(file.native()));
  }
  const std::string text = ReadTextInput(file, kMaxRequestBytes);
  // A shell would take lines that end in CR alone for one, and after a "#!" run none of them.
  spec.set_code(text.find('\n') == std::string::npos ? ReplaceAll(text, "\r", "\n") : text);
  spec.set_language(language.empty() ? GuessLanguage(file, spec.code()) : language);
  // Java's class is named after its file. A script's name is of no use to it, and could hide a
  // module.
  const bool is_script =
      std::ranges::count(std::array{"python", "javascript", "bash"}, spec.language()) > 0;
  if (!is_script) spec.set_filename(ToValidUtf8(file.filename().native()));
  // This tells Node what the name would, and does nothing.
  if (spec.language() == "javascript" && file.extension() == ".mjs")
    *spec.mutable_code() += "\nexport {};\n";
}

std::vector<std::string> NamesOfBuiltInLanguages() {
  std::vector<std::string> names;
  for (const auto& [name, language] : AllLanguages({})) names.push_back(name);
  return names;
}

Job::Priority ToPriority(const std::string& name) {
  Job::Priority priority = Job::PRIORITY_UNSPECIFIED;
  if (!name.empty() && !Job::Priority_Parse(ToUpper(name), &priority))
    Fail(Code::kInvalidArgument, "--priority takes low, normal or high, not {}", Quote(name));
  return priority;
}

// As `docker run` does.
Task<> SetEntrypoint(JobSpec& spec, std::string name, const std::vector<std::string>& words) {
  if (name.empty()) name = "base";
  if (name.find_first_of(":@") == std::string::npos) name += ":latest";
  const auto shown = co_await Ask<Template>("GET", "/v1/templates/" + PercentEncode(name));
  const ImageConfig& image = shown.versions(0).settings().image();
  *spec.mutable_command() = image.entrypoint();
  if (words.empty()) spec.mutable_command()->MergeFrom(image.cmd());
  for (const std::string& word : words) spec.add_command(TextArgument(word));
  if (spec.command().empty())
    Fail(Code::kInvalidArgument, "the template {} has no ENTRYPOINT or CMD", Quote(name));
}

void AddInputFile(JobSpec& spec, const Path& local, const Path& remote) {
  File& file = *spec.add_files();
  file.set_path(TextArgument(remote.native()));
  file.set_base64(ReadFile(local, kMaxRequestBytes));
  if (access(local.c_str(), X_OK) == 0) file.set_executable(true);
}

// "PATH" or "PATH:DESTINATION". A folder goes with all that is in it.
void AddInputFiles(JobSpec& spec, const std::string& argument) {
  const size_t colon = Exists(argument) ? argument.npos : argument.rfind(':');
  const Path local = argument.substr(0, colon);
  Path remote =
      colon == argument.npos ? local.lexically_normal() : Path(argument.substr(colon + 1));
  if (colon == argument.npos && !IsContainedPath((remote / "x").native())) {
    remote = (std::filesystem::absolute(local) / "x").lexically_normal().parent_path().filename();
  }
  if (!std::filesystem::is_directory(local)) return AddInputFile(spec, local, remote);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(local)) {
    if (entry.is_regular_file())
      AddInputFile(spec, entry, remote / entry.path().lexically_relative(local));
  }
}

}  // namespace

void SpecOptions::AddTo(Subcommand& command) {
  command
      .Option("FILE", words, "FILE [ARG...]",
              "The script, or - for standard input. Put -- before options meant for it")
      .Names(Referent::kFile);
  command.Option("-c,--code", code, "CODE", "Run this code instead of a file");
  command
      .Option("--lang", language, "LANGUAGE",
              "One of `bulkhead languages` (default: by the file, or python)")
      .Offers(NamesOfBuiltInLanguages());
  command.Flag("--exec", exec, "Run the words as a command in the VM: --exec -- ls -l");
  command.Flag("--entrypoint", entrypoint,
               "Run the template's ENTRYPOINT, with the words or its CMD");
  command.Option("-e,--env", variables, "NAME=VALUE", "Set a variable");
  command.Option("-f,--file", files, "PATH[:DEST]", "Copy a file or folder into the VM")
      .Names(Referent::kFile);
  command.Option("--collect", collect, "PATTERN", "Return the files that match");
  command
      .Option("--stdin", input, "FILE", "The job's standard input (default: ours, if redirected)")
      .Names(Referent::kFile);
  command.Option("--timeout", timeout, "SECONDS", "End the job after this long (default 60)");
  command.Option("--max-output", max_output_bytes, "BYTES",
                 "Keep this much of each stream (default 4 MiB)");
  command.Option("--max-attempts", max_attempts, "N", "Run it at most this often if workers crash");
  command.Option("--template", template_name, "NAME", "The environment (default base)")
      .Names(Referent::kTemplate);
  size.AddTo(command);
  volumes.AddTo(command);
  command.Flag("--require-microvm", require_microvm, "Never run it on gVisor");
  command.Option("--sandbox", sandbox, "ID", "Run in this sandbox, not in a fresh VM")
      .Names(Referent::kSandbox);
  command.Option("--snapshot", snapshot, "ID", "Run in a copy of this snapshot")
      .Names(Referent::kSnapshot);
  command.Option("--idempotency-key", idempotency_key, "KEY",
                 "Submitting this key again gives the same job");
  command.Option("--priority", priority, "LEVEL", "low, normal or high, among your own jobs")
      .Offers({"low", "normal", "high"});
  command.Option("--label", labels, "NAME=VALUE", "To find it by, with `bulkhead jobs --label`");
  egress.AddWebhookTo(command);
  grading.AddTo(command);
  egress.AddTo(command);
}

Task<JobSpec> SpecOptions::ToSpec(InputState read_from) const {
  if (!entrypoint && !code && words.empty()) {
    Fail(Code::kInvalidArgument, "there is nothing to run; give {}",
         exec ? "a command after --exec --" : "a FILE, or -c CODE");
  }
  JobSpec spec = co_await ToDefaults();
  const bool is_code = !entrypoint && !code && words[0] == "-";
  if (input || is_code || grading.cases) co_return spec;
  const InputState ours = StateOfStandardInput();
  if (ours >= read_from) {
    spec.set_stdin_base64(ReadInput("-", kMaxRequestBytes));
  } else {
    spec.set_stream_stdin(ours != InputState::kNone);
  }
  co_return spec;
}

Task<JobSpec> SpecOptions::ToDefaults() const {
  JobSpec spec;
  std::span<const std::string> arguments = words;
  if (entrypoint) {
    if (code || exec) Fail(Code::kInvalidArgument, "--entrypoint goes with neither -c nor --exec");
    co_await SetEntrypoint(spec, template_name, words);
    arguments = {};
  } else if (code) {
    if (exec) Fail(Code::kInvalidArgument, "give -c or --exec, but not both");
    spec.set_language(language.empty() ? "python" : TextArgument(language));
    spec.set_code(TextArgument(*code));
  } else if (words.empty()) {
    spec.set_language(TextArgument(language));
  } else {
    exec ? spec.add_command(TextArgument(words[0]))
         : SetScript(spec, words[0], TextArgument(language));
    arguments = arguments.subspan(1);
  }
  for (const std::string& argument : arguments) spec.add_args(TextArgument(argument));
  SetPairs("--env", variables, *spec.mutable_env());
  for (const std::string& file : files) AddInputFiles(spec, file);
  for (const std::string& pattern : collect) spec.add_collect(TextArgument(pattern));
  if (input) spec.set_stdin_base64(ReadInput(*input, kMaxRequestBytes));
  if (timeout) spec.set_timeout_ms(TimeoutMilliseconds(*timeout));
  spec.set_max_output_bytes(max_output_bytes);
  spec.set_max_attempts(max_attempts);
  spec.set_sandbox_id(TextArgument(sandbox));
  spec.set_snapshot_id(co_await SnapshotIdOf(snapshot));
  spec.set_template_(TextArgument(template_name));
  spec.set_idempotency_key(TextArgument(idempotency_key));
  spec.set_priority(ToPriority(priority));
  SetPairs("--label", labels, *spec.mutable_labels());
  grading.ApplyTo(spec);
  size.ApplyTo(spec);
  *spec.mutable_volumes() = volumes.Parse();
  spec.set_require_microvm(require_microvm);
  co_await egress.ApplyTo(spec);
  co_return spec;
}

}  // namespace bulkhead
