// What a caller can do with templates, in no protocol's terms.
#pragma once

#include "templates/builds.h"
#include "templates/catalog.h"

namespace bulkhead {

class TemplateClient {
 public:
  // Gives the next part of a body; none at the end.
  using Source = std::function<Task<std::string>()>;
  enum class Naming { kByDigest, kFreely };

  TemplateClient(const Config& config, Store& store) : config_(config), store_(store) {}

  // `name` may have a tag. A spec that describes nothing prepares a built-in template.
  Task<TemplateBuild> Build(const Tenant& tenant, const std::string& name,
                            const TemplateBuildSpec& spec);
  // Of one that builds.Create has made.
  Task<TemplateBuild> Start(const BuildKey& key, Recipe recipe);
  // As soon as it is over, or else after `wait`.
  Task<TemplateBuild> AwaitBuild(const BuildKey& key, Duration wait);

  Task<> Upload(const Tenant& tenant, const UploadId& id, Naming naming, const Source& source);
  Task<bool> HasUpload(const Tenant& tenant, const UploadId& id);

  TemplateCatalog& catalog() { return catalog_; }
  Builds& builds() { return builds_; }

 private:
  const Config& config_;
  Store& store_;
  TemplateCatalog catalog_{store_};
  Builds builds_{store_};
};

}  // namespace bulkhead
