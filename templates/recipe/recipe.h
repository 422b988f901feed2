// From what a user asks for to what a worker builds.
#pragma once

#include "schemas/template_store.pb.h"

namespace bulkhead::recipe {

// Both throw kInvalidArgument. A spec that describes nothing gives a recipe without instructions.
Recipe MakeRecipe(const TemplateBuildSpec& spec);
void CheckSettings(const TemplateSettings& settings);

// Instructions that are from no file. The words of the first have no variables.
Instruction ShellInstruction(const std::string& script, const std::string& user);
Instruction MakeInstruction(Instruction::Kind kind, const std::vector<std::string>& words);

}  // namespace bulkhead::recipe
