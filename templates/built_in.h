// The templates that every tenant has. Each host builds their images for itself.
#pragma once

#include <array>
#include <string_view>

#include "schemas/config.pb.h"
#include "schemas/template.pb.h"
#include "templates/layers.h"

namespace bulkhead {

// Beside these, there is one for each language that names packages.
constexpr std::array<std::string_view, 4> kBuiltInTemplates = {"base", "code-interpreter-v1",
                                                               "data", "dev"};

// By the name alone. A tenant's own template is pinned with its version, which no such name has.
bool IsBuiltIn(std::string_view name);
// Whether this installation has it.
bool HasBuiltIn(const Config& config, std::string_view name);
// A tenant may build a template with the name of any other, which then takes its place.
bool IsReserved(std::string_view name);

// What it lays over `base`, the lowest first.
std::vector<LayerRecipe> LayersOfBuiltIn(const Config& config, std::string_view name);
// Sizes that are 0 are the worker's defaults.
TemplateSettings BuiltInSettings(const Config& config, std::string_view name);
TemplateSettings WithDefaultSizes(TemplateSettings settings, const Config::Worker& config);

}  // namespace bulkhead
