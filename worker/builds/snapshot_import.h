// Turns the files of a sandbox's snapshot into the origin of a build.
#pragma once

#include "worker/builds/build_site.h"

namespace bulkhead {

// It has the size of the snapshot, and the other settings of its template.
Task<TemplateDefinition> ImportSnapshot(const BuildSite& site, std::string id);

}  // namespace bulkhead
