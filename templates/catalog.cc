#include "templates/catalog.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "templates/built_in.h"

namespace bulkhead {
namespace {

constexpr size_t kMostTags = 1000;

Template BuiltInTemplate(const Config& config, std::string_view name) {
  Template shown;
  shown.set_name(std::string(name));
  shown.set_built_in(true);
  TemplateVersion& only = *shown.add_versions();
  only.add_tags(kDefaultTag);
  *only.mutable_settings() = BuiltInSettings(config, name);
  return shown;
}

TemplateVersion Described(const VersionRecord& record, const std::set<std::string>& tags) {
  TemplateVersion version;
  version.set_version(VersionOf(record.definition()));
  version.mutable_tags()->Assign(tags.begin(), tags.end());
  *version.mutable_settings() = record.definition().settings();
  version.set_build_id(record.build_id());
  *version.mutable_created_at() = record.created_at();
  return version;
}

[[noreturn]] void FailAsBuiltIn(const TemplateName& name) {
  Fail(Code::kInvalidArgument, "{} is built in, and cannot be changed", name.str());
}

TemplateDefinition BuiltInDefinition(const Config& config, const std::string& name) {
  if (!HasBuiltIn(config, name)) {
    Fail(Code::kInvalidArgument,
         "no language has the template {}; every role needs the same `languages`", name);
  }
  TemplateDefinition definition;
  definition.set_name(name);
  definition.set_portable(true);
  *definition.mutable_settings() = BuiltInSettings(config, name);
  return definition;
}

std::optional<TemplateReference> TryToParse(std::string_view text) {
  try {
    return TemplateReference::Parse(text.empty() ? "base" : text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string VersionOf(const TemplateDefinition& definition) {
  return Sha256Hex(ToCanonicalBinary(definition));
}

std::string VersionKey(const TemplateName& name, std::string_view version) {
  return Format("{}.{}", name.str(), version);
}

std::string PinnedName(const TemplateDefinition& definition) {
  const std::string& name = definition.name();
  return definition.tenant().empty() ? name : Format("{}@{}", name, VersionOf(definition));
}

Template SharedTemplate(const VersionRecord& record) {
  Template shown;
  shown.set_name(record.definition().name());
  shown.set_shared(true);
  *shown.add_versions() = Described(record, {kDefaultTag});
  return shown;
}

Task<PinnedTemplate> TemplateCatalog::Resolve(const Tenant& tenant, std::string_view text) {
  if (std::optional<PinnedTemplate> pinned = co_await Find(tenant, text)) co_return *pinned;
  // Whatever cannot be a name is unknown like any other.
  const bool plausible = TemplateName::IsValid(text.substr(0, text.find_first_of(":@")));
  const TemplateName name = TemplateReference::Parse(plausible ? text : "base").name;
  Fail(Code::kInvalidArgument, "unknown template {}; available: {}", Quote(text),
       co_await WhatThereIs(tenant, name));
}

Task<std::optional<PinnedTemplate>> TemplateCatalog::Find(const Tenant& tenant,
                                                          std::string_view text) {
  const std::optional<TemplateReference> parsed = TryToParse(text);
  if (!parsed) co_return std::nullopt;
  TemplateReference reference = *parsed;
  if (co_await MeansBuiltIn(tenant, reference))
    co_return PinnedTemplate{reference, BuiltInDefinition(config_, reference.name.str())};
  if (const std::optional<std::string> version = co_await FindVersion(tenant, reference)) {
    if (const auto record = co_await versions(tenant).Get(VersionKey(reference.name, *version))) {
      reference.version = *version;
      co_return PinnedTemplate{reference, record->value.definition()};
    }
  }
  const std::optional<VersionRecord> common = co_await FindShared(tenant, reference);
  if (!common) co_return std::nullopt;
  // It becomes one of the tenant's versions, and so stays for as long as anything of its needs it.
  reference.version = VersionOf(common->definition());
  const std::string key = VersionKey(reference.name, reference.version);
  const auto own = co_await versions(tenant).Get(key);
  if (!own || own->value.has_unused_since()) co_await versions(tenant).Put(key, *common);
  co_return PinnedTemplate{reference, common->definition()};
}

Task<std::optional<VersionRecord>> TemplateCatalog::FindShared(const Tenant& tenant,
                                                               const TemplateReference& reference) {
  const auto common = co_await shared().Get(reference.name.str());
  if (!common || (!reference.tag.empty() && reference.tag != kDefaultTag) ||
      !VersionOf(common->value.definition()).starts_with(reference.version))
    co_return std::nullopt;
  const auto own = co_await names(tenant).Get(reference.name.str());
  co_return own && !own->value.tags().empty() ? std::nullopt : std::optional(common->value);
}

Task<TemplateDefinition> TemplateCatalog::Definition(const Tenant& tenant,
                                                     const std::string& pinned) {
  if (IsBuiltIn(pinned)) co_return BuiltInDefinition(config_, pinned);
  co_return (co_await Resolve(tenant, pinned)).definition;
}

Task<bool> TemplateCatalog::MeansBuiltIn(const Tenant& tenant, const TemplateReference& reference) {
  const std::string& name = reference.name.str();
  if (!HasBuiltIn(config_, name) || !reference.version.empty() ||
      (!reference.tag.empty() && reference.tag != kDefaultTag))
    co_return false;
  if (IsReserved(name)) co_return true;
  const auto own = co_await names(tenant).Get(name);
  co_return !own || own->value.tags().empty();
}

Task<> TemplateCatalog::Pin(const Tenant& tenant, CheckedSpec& job) {
  Pin(co_await Resolve(tenant, job.spec.template_()), job);
}

void TemplateCatalog::Pin(const PinnedTemplate& pinned, CheckedSpec& job) const {
  CheckFilePlaces(job.spec, pinned.definition.settings(), config_);
  job.spec.set_template_(pinned.reference.Pinned());
  if (!pinned.definition.portable()) job.spec.set_require_microvm(true);
  job.size = job.size.Or(SizeOf(pinned.definition.settings()));
  const bool has_own_machine = RunsInFreshVm(job.spec);
  const uint32_t needed = MemoryForLimits(job.spec);
  if (has_own_machine && job.spec.memory_mib() == 0 &&
      needed > job.size.Or(DefaultSize(config_.worker())).memory_mib)
    job.spec.set_memory_mib(job.size.memory_mib = needed);
}

Task<std::optional<std::string>> TemplateCatalog::FindVersion(const Tenant& tenant,
                                                              const TemplateReference& reference) {
  if (reference.version.size() == 64) co_return reference.version;
  if (!reference.version.empty()) {
    const std::string beginning = VersionKey(reference.name, reference.version);
    std::vector<std::string> keys = co_await versions(tenant).Keys();
    std::erase_if(keys, [&](const std::string& key) { return !key.starts_with(beginning); });
    if (keys.size() != 1) co_return std::nullopt;
    co_return std::string(Cut(keys[0], '.').second);
  }
  const auto record = co_await names(tenant).Get(reference.name.str());
  const std::string tag = reference.tag.empty() ? kDefaultTag : reference.tag;
  if (!record || record->value.tags().empty()) co_return std::nullopt;
  if (record->value.tags().contains(tag)) co_return record->value.tags().at(tag).version();
  co_return co_await VersionOfBuild(tenant, reference, record->value);
}

// As on E2B, a build's id serves as a tag. Its record may expire before its version does.
Task<std::optional<std::string>> TemplateCatalog::VersionOfBuild(const Tenant& tenant,
                                                                 const TemplateReference& reference,
                                                                 const TemplateRecord& record) {
  constexpr size_t kLengthOfUuid = 36;
  if (reference.tag.size() != kLengthOfUuid || !IsName(reference.tag, kLengthOfUuid))
    co_return std::nullopt;
  const auto build = co_await builds(tenant).Get(reference.tag);
  if (build && !build->value.build().version().empty()) co_return build->value.build().version();
  for (const auto& [tag, target] : record.tags()) {
    const auto version =
        co_await versions(tenant).Get(VersionKey(reference.name, target.version()));
    if (version && version->value.build_id() == reference.tag) co_return target.version();
  }
  co_return std::nullopt;
}

// The tags of that name if it has any, or else the names.
Task<std::string> TemplateCatalog::WhatThereIs(const Tenant& tenant, const TemplateName& name) {
  std::set<std::string> choices;
  if (const auto record = co_await names(tenant).Get(name.str())) {
    for (const auto& [tag, target] : record->value.tags())
      choices.insert(Format("{}:{}", name.str(), tag));
  }
  if (choices.empty()) {
    for (const std::string_view built_in : kBuiltInTemplates) choices.emplace(built_in);
    for (std::string& common : co_await shared().Keys()) choices.insert(std::move(common));
    for (const std::string& own : co_await names(tenant).Keys()) {
      if (choices.size() == 20) break;
      const auto record = co_await names(tenant).Get(own);
      if (record && !record->value.tags().empty()) choices.insert(own);
    }
  }
  while (choices.size() > 20) choices.erase(std::prev(choices.end()));
  co_return Join(choices, ", ");
}

Task<TemplateList> TemplateCatalog::List(const Tenant& tenant) {
  TemplateList list;
  std::set<std::string> own;
  for (std::string& name : co_await names(tenant).Keys()) own.insert(std::move(name));
  for (std::string& name : co_await shared().Keys()) own.insert(std::move(name));
  for (const std::string_view name : kBuiltInTemplates) own.erase(std::string(name));
  std::vector<std::string> all(kBuiltInTemplates.begin(), kBuiltInTemplates.end());
  all.insert(all.end(), own.begin(), own.end());
  for (const std::string& name : all) {
    try {
      Template shown = co_await Show(tenant, {TemplateName(name)});
      *list.add_templates() = std::move(shown);
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
    }
  }
  co_return list;
}

Task<Template> TemplateCatalog::Show(const Tenant& tenant, const TemplateReference& reference) {
  const TemplateName& name = reference.name;
  if (co_await MeansBuiltIn(tenant, reference)) co_return BuiltInTemplate(config_, name.str());
  if (const auto common = co_await FindShared(tenant, reference)) co_return SharedTemplate(*common);
  std::map<std::string, std::set<std::string>> tags_by_version;
  if (const auto record = co_await names(tenant).Get(name.str())) {
    for (const auto& [tag, target] : record->value.tags())
      tags_by_version[target.version()].insert(tag);
  }
  if (!reference.tag.empty() || !reference.version.empty()) {
    const std::string only = (co_await FindVersion(tenant, reference)).value_or("none");
    tags_by_version = {{only, tags_by_version[only]}};
  }
  Template shown;
  shown.set_name(name.str());
  for (const auto& [digest, tags] : tags_by_version) {
    const auto record = co_await versions(tenant).Get(VersionKey(name, digest));
    if (!record) continue;
    *shown.add_versions() = Described(record->value, tags);
  }
  if (shown.versions().empty()) {
    Fail(Code::kNotFound, "there is no template {}{}", reference.Pinned(),
         reference.tag.empty() ? "" : ":" + reference.tag);
  }
  std::sort(shown.mutable_versions()->begin(), shown.mutable_versions()->end(),
            [](const TemplateVersion& a, const TemplateVersion& b) {
              return FromTimestamp(a.created_at()) > FromTimestamp(b.created_at());
            });
  co_return shown;
}

Task<Template> TemplateCatalog::Remove(const Tenant& tenant, const TemplateReference& reference) {
  if (co_await MeansBuiltIn(tenant, {reference.name})) FailAsBuiltIn(reference.name);
  const Template shown = co_await Show(tenant, reference);
  if (shown.shared())
    Fail(Code::kInvalidArgument,
         "{} is shared with every tenant; an admin can `template unshare` it", shown.name());
  if (!reference.tag.empty() && std::ranges::count(shown.versions(0).tags(), reference.tag) == 0) {
    Fail(Code::kInvalidArgument, "{} is a build's id, not a tag; remove {}@{} instead",
         reference.tag, shown.name(), shown.versions(0).version());
  }
  co_await names(tenant).Update(reference.name.str(), {}, [&](TemplateRecord& record) {
    auto& tags = *record.mutable_tags();
    for (auto tag = tags.begin(); tag != tags.end();) {
      const bool meant = reference.tag.empty()
                             ? tag->second.version().starts_with(reference.version)
                             : tag->first == reference.tag;
      tag = meant ? tags.erase(tag) : std::next(tag);
    }
    return true;
  });
  co_return shown;
}

Task<> TemplateCatalog::Publish(const Tenant& tenant, const VersionRecord& version,
                                const std::vector<std::string>& tags, WallTime asked_at) {
  const TemplateName name(version.definition().name());
  const std::string digest = VersionOf(version.definition());
  // Written anew in any case, which keeps it from the collector.
  co_await versions(tenant).Put(VersionKey(name, digest), version);
  co_await names(tenant).Update(name.str(), {}, [&](TemplateRecord& record) {
    for (const std::string& tag : tags) {
      TemplateRecord::Tag& target = (*record.mutable_tags())[tag];
      if (FromTimestamp(target.asked_at()) > asked_at) continue;
      target.set_version(digest);
      *target.mutable_asked_at() = ToTimestamp(asked_at);
    }
    if (record.tags().size() > kMostTags)
      Fail(Code::kInvalidArgument, "a template has at most {} tags; remove some", kMostTags);
    return true;
  });
}

Task<Template> TemplateCatalog::Tag(const Tenant& tenant, const TemplateReference& target,
                                    const std::vector<std::string>& tags) {
  if (IsReserved(target.name.str()) || co_await MeansBuiltIn(tenant, target))
    FailAsBuiltIn(target.name);
  if (tags.empty()) Fail(Code::kInvalidArgument, R"(give "tags")");
  std::ranges::for_each(tags, TemplateReference::CheckedTag);
  const std::string digest = (co_await FindVersion(tenant, target)).value_or("none");
  auto record = co_await versions(tenant).Get(VersionKey(target.name, digest));
  if (!record) Fail(Code::kNotFound, "{} has no such tag or version", target.name.str());
  record->value.clear_unused_since();
  co_await Publish(tenant, record->value, tags, WallNow());
  co_return co_await Show(tenant, {.name = target.name, .version = digest});
}

}  // namespace bulkhead
