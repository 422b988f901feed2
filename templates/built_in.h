// The templates that every tenant has. Each host builds their images for itself.
#pragma once

#include <array>
#include <string_view>

#include "schemas/config.pb.h"
#include "schemas/template.pb.h"

namespace bulkhead {

constexpr std::array<std::string_view, 2> kBuiltInTemplates = {"base", "data"};

bool IsBuiltIn(std::string_view name);
// Sizes that are 0 are the worker's defaults.
TemplateSettings BuiltInSettings(std::string_view name);
TemplateSettings WithDefaultSizes(TemplateSettings settings, const Config::Worker& config);

}  // namespace bulkhead
