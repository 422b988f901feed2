#include "store/program.h"

#include "base/error.h"
#include "base/text.h"

namespace bulkhead {
namespace {

// Node before 22 runs `import` statements only from a file named as a module.
bool IsEcmaScriptModule(std::string_view code) {
  if (code.find("require(") != code.npos) return false;
  return std::ranges::any_of(Split(code, '\n'), [](std::string_view line) {
    return line.starts_with("import ") || line.starts_with("export ") ||
           (!line.starts_with(' ') && !line.starts_with('\t') && line.find("await ") != line.npos &&
            line.find("async") == line.npos && !line.starts_with("//"));
  });
}

std::vector<std::string> Interpreter(const JobSpec& spec) {
  if (spec.language() == "python") return {"python3", "-u", "main.py"};
  if (spec.language() == "bash") return {"bash", "main.sh"};
  if (spec.language() == "javascript") {
    return {"node", IsEcmaScriptModule(ScriptText(spec)) ? "main.mjs" : "main.js"};
  }
  Fail(Code::kInvalidArgument, "unknown language {}; available: python, javascript, bash",
       Quote(spec.language()));
}

}  // namespace

std::string ScriptName(const JobSpec& spec) { return Interpreter(spec).back(); }

std::string ScriptText(const JobSpec& spec) {
  std::string_view code = spec.code();
  if (code.starts_with("\uFEFF")) code.remove_prefix(3);
  return ReplaceAll(code, "\r\n", "\n");
}

std::vector<std::string> ProgramWords(const JobSpec& spec) {
  std::vector<std::string> words(spec.command().begin(), spec.command().end());
  if (words.empty()) words = Interpreter(spec);
  words.insert(words.end(), spec.args().begin(), spec.args().end());
  return words;
}

}  // namespace bulkhead
