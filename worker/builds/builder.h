// Makes a version of a template from its recipe.
//
// A stage's steps run in one VM, whose root is the origin's images. What they changed becomes the
// top image. A build on such a template replaces that image, so a root has few of them however
// long its ancestry.
#pragma once

#include "worker/builds/build_site.h"

namespace bulkhead {

// One that has booted, started its services and rehearsed. Its images are in the blob store.
Task<TemplateDefinition> BuildVersion(const BuildSite& site, const std::string& name);

}  // namespace bulkhead
