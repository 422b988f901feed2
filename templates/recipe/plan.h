// What a stage comes to, once its variables are filled in. All of this is pure.
#pragma once

#include "templates/recipe/stages.h"
#include "templates/recipe/step.h"

namespace bulkhead::recipe {

struct Plan {
  std::vector<Step> steps;
  TemplateSettings settings;
};

// Whether a build's log has a heading for it.
bool IsStep(const Instruction& instruction);

// `inherited` are the settings of its origin. Throws kInvalidArgument, naming the line.
Plan MakePlan(const Stages& stages, const Stage& stage, const TemplateSettings& inherited);

}  // namespace bulkhead::recipe
