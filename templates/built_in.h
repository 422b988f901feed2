// The templates that every tenant has. Each host builds their images for itself.
#pragma once

#include <array>
#include <string_view>

#include "schemas/config.pb.h"
#include "schemas/template.pb.h"

namespace bulkhead {

constexpr std::array<std::string_view, 4> kBuiltInTemplates = {"base", "code-interpreter-v1",
                                                               "data", "dev"};

bool IsBuiltIn(std::string_view name);
// A tenant may build a template with the name of any other, which then takes its place.
bool IsReserved(std::string_view name);
// The recipes in templates/layers that it lays over `base`, the lowest first.
std::vector<std::string> LayersOfBuiltIn(std::string_view name);
// Sizes that are 0 are the worker's defaults.
TemplateSettings BuiltInSettings(std::string_view name);
TemplateSettings WithDefaultSizes(TemplateSettings settings, const Config::Worker& config);

}  // namespace bulkhead
