// Templates that an admin shares with every tenant.
//
// What is shared is a copy of one version, which belongs to no tenant and so is not encrypted.
#pragma once

#include "templates/catalog.h"

namespace bulkhead {

// In place of whatever was shared under that name.
Task<Template> ShareTemplate(Store& store, const Tenant& owner, const TemplateReference& reference);
// What runs or is paused keeps it. Throws kNotFound.
Task<Template> UnshareTemplate(Store& store, const TemplateName& name);

}  // namespace bulkhead
