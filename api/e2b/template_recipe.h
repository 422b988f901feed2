// E2B's build steps as a recipe. They differ from a Dockerfile's in that they begin as `user`, run
// in bash, and make the users that they name.
#pragma once

#include "schemas/e2b_template.pb.h"
#include "templates/builds.h"

namespace bulkhead::e2b {

// Throws kInvalidArgument.
// `has_own_user` is for a build on a template that is not built in.
Recipe RecipeOf(const BuildSteps& wanted, bool has_own_user);
UploadId UploadOf(const std::string& files_hash);

}  // namespace bulkhead::e2b
