// E2B's build steps as a recipe. They differ from a Dockerfile's in that they begin as `user`, run
// in bash, and make the users that they name.
#pragma once

#include "schemas/e2b_template.pb.h"
#include "templates/builds.h"

namespace bulkhead::e2b {

// Throws kInvalidArgument.
Recipe RecipeOf(const BuildSteps& wanted);
UploadId UploadOf(const std::string& files_hash);

}  // namespace bulkhead::e2b
