// Every tenant's templates. A version never changes, and is named by the digest of its definition;
// a template is a name with tags that point at versions.
#pragma once

#include <set>

#include "model/job_spec.h"
#include "schemas/template_store.pb.h"
#include "store/jetstream/bucket.h"
#include "store/store.h"
#include "templates/reference.h"

namespace bulkhead {

// In place of the tenant of a shared template.
constexpr const char* kAllTenants = "*";

// What a reference stood for at one moment.
struct PinnedTemplate {
  TemplateReference reference;
  TemplateDefinition definition;  // That of a built-in template has no layers.
};

class TemplateCatalog {
 public:
  explicit TemplateCatalog(Store& store) : jetstream_(store.jetstream), config_(store.config) {}

  // kInvalidArgument, with what there is instead, if there is no such thing.
  Task<PinnedTemplate> Resolve(const Tenant& tenant, std::string_view reference);
  Task<std::optional<PinnedTemplate>> Find(const Tenant& tenant, std::string_view reference);
  // Of what TemplateReference::Pinned gave, whatever has been built since.
  Task<TemplateDefinition> Definition(const Tenant& tenant, const std::string& pinned);
  // Makes the job keep the version that its template has now.
  Task<> Pin(const Tenant& tenant, CheckedSpec& job);
  // The same, for a template that was resolved before.
  void Pin(const PinnedTemplate& pinned, CheckedSpec& job) const;

  Task<TemplateList> List(const Tenant& tenant);
  // These throw kNotFound. With a tag or a version, Show gives that version alone.
  Task<Template> Show(const Tenant& tenant, const TemplateReference& reference);
  // A tag, the tags of a version, or all. What runs or is paused keeps its version.
  Task<Template> Remove(const Tenant& tenant, const TemplateReference& reference);

  // Stores the version, and points at it each tag that nobody has moved since `asked_at`.
  Task<> Publish(const Tenant& tenant, const VersionRecord& version,
                 const std::vector<std::string>& tags, WallTime asked_at);
  Task<Template> Tag(const Tenant& tenant, const TemplateReference& target,
                     const std::vector<std::string>& tags);

  // By name. One stands in for a tenant's own, if that has none of the name; see sharing.h.
  Bucket<VersionRecord> shared() { return {jetstream_, "shared"}; }
  Bucket<TemplateRecord> names(const Tenant& tenant) {
    return {jetstream_, "templates_" + tenant.str()};
  }
  Bucket<VersionRecord> versions(const Tenant& tenant) {
    return {jetstream_, "versions_" + tenant.str()};
  }
  // An image that was pulled is pulled again after `life`, as given by whoever ensures the bucket.
  Bucket<ImportRecord> imports(const Tenant& tenant, Duration life = {}) {
    return {jetstream_, "imports_" + tenant.str(), life};
  }
  Bucket<BuildRecord> builds(const Tenant& tenant, Duration life = {}) {
    return {jetstream_, "builds_" + tenant.str(), life};
  }

 private:
  Task<std::optional<std::string>> FindVersion(const Tenant& tenant,
                                               const TemplateReference& reference);
  Task<std::optional<std::string>> VersionOfBuild(const Tenant& tenant,
                                                  const TemplateReference& reference,
                                                  const TemplateRecord& record);
  Task<std::optional<VersionRecord>> FindShared(const Tenant& tenant,
                                                const TemplateReference& reference);
  Task<bool> MeansBuiltIn(const Tenant& tenant, const TemplateReference& reference);
  Task<std::string> WhatThereIs(const Tenant& tenant, const TemplateName& name);

  JetStream& jetstream_;
  const Config& config_;
};

Template SharedTemplate(const VersionRecord& record);
std::string VersionOf(const TemplateDefinition& definition);
std::string VersionKey(const TemplateName& name, std::string_view version);
std::string PinnedName(const TemplateDefinition& definition);

}  // namespace bulkhead
