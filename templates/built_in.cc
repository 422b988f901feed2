#include "templates/built_in.h"

#include <algorithm>

#include "model/resources.h"

namespace bulkhead {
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

}  // namespace

bool IsBuiltIn(std::string_view name) {
  return std::ranges::find(kBuiltInTemplates, name) != kBuiltInTemplates.end();
}

bool IsReserved(std::string_view name) { return name == "base" || name == "data"; }

std::vector<std::string> LayersOfBuiltIn(std::string_view name) {
  if (name == "base") return {};
  if (name == "code-interpreter-v1") return {"data", "interpreter"};
  return {std::string(name)};
}

TemplateSettings BuiltInSettings(std::string_view name) {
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
