#include "model/program.h"

#include "base/io/files.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "model/languages.h"

namespace bulkhead {

std::string ScriptName(const JobSpec& spec, const Config::Language& language) {
  // Compilers take other beginnings for an option or a list of them, or ignore the file.
  const bool is_plain = spec.filename().find_first_of("-+@._") != 0;
  return is_plain && IsFileOf(language, spec.filename()) ? spec.filename() : language.filename();
}

std::string ScriptText(const JobSpec& spec) { return AsUnixText(spec.code()); }

bool MayBeModule(const JobSpec& spec, const Config::Language& language) {
  const auto occurs = [&](const char* word) { return spec.code().find(word) != std::string::npos; };
  return spec.language() == "javascript" && ScriptName(spec, language).ends_with(".js") &&
         std::ranges::any_of(std::array{"import", "export", "await"}, occurs);
}

std::vector<std::string> Expand(const google::protobuf::RepeatedPtrField<std::string>& words,
                                const ProgramPaths& paths) {
  const std::string stem = Path(paths.script).stem();
  std::vector<std::string> command;
  for (const std::string& word : words) {
    command.push_back(word == "{file}"
                          ? paths.script
                          : ReplaceAll(ReplaceAll(word, "{out}", paths.out), "{stem}", stem));
  }
  return command;
}

}  // namespace bulkhead
