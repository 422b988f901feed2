// What a sandbox's record says of its template.
#pragma once

#include "schemas/sandbox_store.pb.h"
#include "templates/catalog.h"

namespace bulkhead {

std::string PinnedTemplateOf(const Sandbox& sandbox);
void TakeTemplate(const PinnedTemplate& pinned, const Config::Worker& defaults, Sandbox& sandbox);
// For one that becomes a copy of a snapshot.
void TakeTemplateOf(const SnapshotNeeds& needs, Sandbox& sandbox);

}  // namespace bulkhead
