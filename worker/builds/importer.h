// Turns an OCI image into a root. All of it happens in a VM: the pull passes the gateway, and the
// host receives one opaque file.
#pragma once

#include "templates/recipe/origin.h"
#include "worker/builds/build_machine.h"

namespace bulkhead {

class Importer {
 public:
  Importer(const BuildSite& site, recipe::Origin origin)
      : site_(site), origin_(std::move(origin)) {}

  // What an earlier build made of the same reference, or of the same files.
  Task<std::optional<TemplateDefinition>> Recall();
  Task<TemplateDefinition> Import();

 private:
  Task<std::string> Key();
  Task<EntrySource> ReadFiles() const;
  std::string Source() const;

  const BuildSite& site_;
  const recipe::Origin origin_;
  std::string key_;
};

}  // namespace bulkhead
