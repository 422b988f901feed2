#include "model/languages.h"

#include "base/error.h"
#include "base/text/text.h"
#include "model/config.h"
#include "model/names.h"
#include "model/resources.h"

namespace bulkhead {

std::string_view BuiltInLanguagesText();

namespace {

const Config& BuiltInLanguages() {
  static const Config rows = ParseConfig(BuiltInLanguagesText(), "languages.toml", {});
  return rows;
}

const Config::Language* FindLanguage(const Config& config, const std::string& name) {
  for (const Config* source : {&config, &BuiltInLanguages()}) {
    const auto found = source->languages().find(name);
    if (found != source->languages().end()) return &found->second;
  }
  return nullptr;
}

std::string NamesOfLanguages(const Config& config) {
  std::vector<std::string> names;
  for (const auto& [name, language] : AllLanguages(config)) names.push_back(name);
  return Join(names, ", ");
}

void CheckRow(const std::string& name, const Config::Language& language) {
  const auto require = [&](bool condition, std::string_view problem) {
    if (!condition) Fail(Code::kInvalidArgument, "languages.{}: {}", name, problem);
  };
  require(IsName(name, 32) && name == ToLower(name),
          R"(its name takes up to 32 small letters, digits, "-" or "_")");
  require(!language.filename().empty() && language.filename().find('/') == std::string::npos,
          R"(`filename` must be a name such as "main.lua")");
  require(!language.run().empty(), "`run` is missing");
  const bool compiles = !language.compile().empty();
  require(std::ranges::count(compiles ? language.compile() : language.run(), "{file}") == 1,
          compiles ? R"(one word of `compile` must be "{file}")"
                   : R"(one word of `run` must be "{file}")");
  require(!compiles || std::ranges::count(language.run(), "{file}") == 0,
          R"(after `compile` the file is gone, so `run` must use what that left in "{out}")");
  require(std::ranges::none_of(language.extensions(),
                               [](const std::string& each) { return each.starts_with('.'); }),
          "give `extensions` without their dots");
  const bool describes_template = language.has_setup() || language.has_sample() ||
                                  language.has_memory_mib() || !language.env().empty();
  require(language.packages().empty() ? !describes_template : !language.has_template_(),
          "give `template`, or else `packages` with any `setup`, `env`, `memory_mib` and `sample`");
  const uint32_t memory = language.memory_mib();
  require(memory == 0 || (memory >= kSmallestMachine.memory_mib && memory % 2 == 0),
          "`memory_mib` must be even, and at least 192");
}

}  // namespace

std::map<std::string, const Config::Language*> AllLanguages(const Config& config) {
  std::map<std::string, const Config::Language*> all;
  for (const Config* source : {&config, &BuiltInLanguages()}) {
    for (const auto& [name, language] : source->languages()) all.emplace(name, &language);
  }
  return all;
}

const Config::Language& GetLanguage(const Config& config, const std::string& name) {
  if (const Config::Language* const language = FindLanguage(config, name)) return *language;
  Fail(Code::kInvalidArgument, "unknown language {}; available: {}", Quote(name),
       NamesOfLanguages(config));
}

std::string LanguageOfFile(const Config& config, const std::string& filename) {
  for (const auto& [name, language] : AllLanguages(config)) {
    if (IsFileOf(*language, filename)) return name;
  }
  Fail(Code::kInvalidArgument, R"(cannot tell the language of {}; give "language", or --lang: {})",
       Quote(filename), NamesOfLanguages(config));
}

bool IsFileOf(const Config::Language& language, const std::string& filename) {
  return std::ranges::any_of(language.extensions(), [&](const std::string& extension) {
    return EqualsIgnoringCase(Path(filename).extension().native(), "." + extension);
  });
}

std::string TemplateOfLanguage(const std::string& name, const Config::Language& language) {
  if (!language.packages().empty()) return Format("{}{}", kLanguageTemplatePrefix, name);
  return language.template_().empty() ? "base" : language.template_();
}

const Config::Language* LanguageOfTemplate(const Config& config, std::string_view name) {
  if (!name.starts_with(kLanguageTemplatePrefix)) return nullptr;
  const Config::Language* const language =
      FindLanguage(config, std::string(name.substr(kLanguageTemplatePrefix.size())));
  return language && !language->packages().empty() ? language : nullptr;
}

void CheckLanguages(const Config& config) {
  for (const auto& [name, language] : config.languages()) CheckRow(name, language);
}

}  // namespace bulkhead
