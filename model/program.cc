#include "model/program.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"

namespace bulkhead {
namespace {

std::vector<std::string> Interpreter(const JobSpec& spec, ScriptKind kind) {
  if (spec.language() == "python") return {"python3", "-u", "main.py"};
  if (spec.language() == "bash") return {"bash", "main.sh"};
  if (spec.language() == "javascript")
    return {"node", kind == ScriptKind::kEcmaScriptModule ? "main.mjs" : "main.js"};
  Fail(Code::kInvalidArgument, "unknown language {}; available: python, javascript, bash",
       Quote(spec.language()));
}

}  // namespace

bool MayBeModule(const JobSpec& spec) {
  const auto occurs = [&](const char* word) { return spec.code().find(word) != std::string::npos; };
  return spec.language() == "javascript" &&
         std::ranges::any_of(std::array{"import", "export", "await"}, occurs);
}

JobSpec ModuleCheck(const JobSpec& spec) {
  JobSpec check;
  for (const char* word : {"node", "--check"}) check.add_command(word);
  check.set_stdin(ScriptText(spec));
  check.set_timeout_ms(spec.timeout_ms());
  if (spec.env().contains("PATH")) (*check.mutable_env())["PATH"] = spec.env().at("PATH");
  (*check.mutable_env())["NODE_OPTIONS"] = "";  // What it preloads is to run once.
  return check;
}

std::string ScriptName(const JobSpec& spec, ScriptKind kind) {
  return Interpreter(spec, kind).back();
}

std::string ScriptText(const JobSpec& spec) { return AsUnixText(spec.code()); }

std::vector<std::string> ProgramWords(const JobSpec& spec, ScriptKind kind) {
  std::vector<std::string> words(spec.command().begin(), spec.command().end());
  if (words.empty()) words = Interpreter(spec, kind);
  words.insert(words.end(), spec.args().begin(), spec.args().end());
  return words;
}

}  // namespace bulkhead
