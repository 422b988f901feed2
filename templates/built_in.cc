#include "templates/built_in.h"

#include <algorithm>
#include <set>

#include "base/text/format.h"
#include "base/text/text.h"
#include "model/languages.h"
#include "model/program.h"
#include "model/resources.h"

namespace bulkhead {

std::string_view DataLayerRecipe();
std::string_view DevLayerRecipe();
std::string_view InterpreterLayerRecipe();
std::string_view LanguageLayerRecipe();

namespace {

// With the parts that pandas and matplotlib load only when they first print or draw.
constexpr std::array kDataModules = {"numpy",
                                     "numpy.random",
                                     "numpy.rec",
                                     "pandas",
                                     "pandas.io.formats.csvs",
                                     "pandas.io.formats.string",
                                     "pandas.plotting._matplotlib",
                                     "matplotlib.pyplot",
                                     "matplotlib.backends.backend_agg",
                                     "scipy",
                                     "scipy.stats"};

constexpr const char* kDataRehearsal = R"(import io
import numpy as np
import pandas as pd
table = pd.read_csv(io.StringIO("city,rain,days\nOslo,0.5,3\nLima,1.5,4\nOslo,2.5,5\n"))
print(table.groupby("city")["rain"].mean(), table["days"].max())
made = pd.DataFrame({"n": [4, 5], "share": np.linspace(0, 1, 2)})
print(made, made.sum(), made["n"].sum())
)";

template <class Words>
std::string ShellWords(const Words& words) {
  std::vector<std::string> quoted;
  std::ranges::transform(words, std::back_inserter(quoted), ShellQuote);
  return Join(quoted, " ");
}

std::string RecipeOf(const Config::Language& language) {
  std::set<std::string> variables;  // In order, since a layer is named by its recipe's digest.
  for (const auto& [name, value] : language.env()) variables.insert(Format("{}={}", name, value));
  return Format("{}packages=({})\nfinish() {{ env {} bash -ec {}; }}\n", LanguageLayerRecipe(),
                ShellWords(language.packages()), ShellWords(variables),
                ShellQuote(language.setup()));
}

// Compiles and runs the sample, which proves the row. The snapshot then has the toolchain in its
// page cache, and an emulator has translated it.
std::string SampleScript(const Config::Language& language) {
  const ProgramPaths paths{language.filename(), "."};
  return Format(R"sh(folder=$(mktemp -d); trap 'rm -rf "$folder"' EXIT; cd "$folder"
printf %s {} >{}
{}
{})sh",
                ShellQuote(language.sample()), ShellQuote(paths.script),
                ShellWords(Expand(language.compile(), paths)),
                ShellWords(Expand(language.run(), paths)));
}

TemplateSettings SettingsOf(const Config::Language& language) {
  TemplateSettings settings;
  settings.set_memory_mib(language.memory_mib());
  *settings.mutable_env() = language.env();
  if (language.sample().empty()) return settings;
  for (const char* word : {"sh", "-ec"}) settings.add_ready_command(word);
  settings.add_ready_command(SampleScript(language));
  settings.set_ready_timeout_ms(300'000);
  return settings;
}

}  // namespace

bool IsBuiltIn(std::string_view name) {
  return std::ranges::count(kBuiltInTemplates, name) > 0 ||
         (name.starts_with(kLanguageTemplatePrefix) && name.find_first_of(":@") == name.npos);
}

bool HasBuiltIn(const Config& config, std::string_view name) {
  return std::ranges::count(kBuiltInTemplates, name) > 0 || LanguageOfTemplate(config, name);
}

bool IsReserved(std::string_view name) { return name == "base" || name == "data"; }

std::vector<LayerRecipe> LayersOfBuiltIn(const Config& config, std::string_view name) {
  if (const Config::Language* const language = LanguageOfTemplate(config, name))
    return {{std::string(name), RecipeOf(*language)}};
  const LayerRecipe data{"data", std::string(DataLayerRecipe())};
  if (name == "data") return {data};
  if (name == "dev") return {{"dev", std::string(DevLayerRecipe())}};
  if (name == "code-interpreter-v1")
    return {data, {"interpreter", std::string(InterpreterLayerRecipe())}};
  return {};
}

TemplateSettings BuiltInSettings(const Config& config, std::string_view name) {
  if (const Config::Language* const language = LanguageOfTemplate(config, name))
    return SettingsOf(*language);
  TemplateSettings settings;
  if (name == "dev") {
    settings.set_memory_mib(1024);
    settings.set_disk_mib(8192);
  }
  if (name == "data" || name == "code-interpreter-v1") {
    settings.set_memory_mib(1024);
    settings.mutable_preload()->Assign(kDataModules.begin(), kDataModules.end());
    settings.set_interpreter(true);
    settings.set_rehearsal(kDataRehearsal);
  }
  return settings;
}

TemplateSettings WithDefaultSizes(TemplateSettings settings, const Config::Worker& config) {
  SetSize(settings, SizeOf(settings).Or(DefaultSize(config)));
  return settings;
}

}  // namespace bulkhead
