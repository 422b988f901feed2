// Makes a version of a template from its recipe.
//
// The steps run in one VM, whose root is the origin's images. That VM's disk then becomes the top
// image as it is, so nothing is packed or unpacked. A build on such a template goes on with a copy
// of the disk, which keeps a root at three images or fewer however long its ancestry.
#pragma once

#include "worker/builds/build_machine.h"

namespace bulkhead {

// One that has booted, started its services and rehearsed. Its images are in the blob store.
Task<TemplateDefinition> BuildVersion(const BuildSite& site, const std::string& name);

}  // namespace bulkhead
