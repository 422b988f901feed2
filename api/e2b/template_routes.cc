// Templates and their tags. A template's id is its name, and a version goes by its build's id.
#include "api/e2b/description.h"
#include "api/e2b/page.h"
#include "api/e2b/snapshot_routes.h"
#include "api/e2b/template_names.h"
#include "api/listing.h"
#include "schemas/e2b_template.pb.h"
#include "templates/built_in.h"

namespace bulkhead::e2b {
namespace {

TemplateReference ReferenceTo(const std::string& name) {
  try {
    return TemplateReference::Parse(NativeTemplate(name));
  } catch (const Error&) {
    Fail(Code::kNotFound, "there is no template {}", Quote(name));
  }
}

Task<Template> TemplateOfCall(Call& call) {
  co_return co_await call.system.templates.catalog().Show(
      call.caller.tenant, ReferenceTo(call.http.captures.at("template")));
}

std::string BuildIdOf(const TemplateVersion& version) {
  return version.build_id().empty() ? "00000000-0000-0000-0000-000000000000" : version.build_id();
}

BuildSummary SummaryOf(const TemplateVersion& version, const Config& config) {
  const TemplateSettings sizes = WithDefaultSizes(version.settings(), config.worker());
  BuildSummary summary;
  summary.set_build_id(BuildIdOf(version));
  summary.set_status("ready");
  *summary.mutable_created_at() = *summary.mutable_updated_at() = version.created_at();
  summary.set_cpu_count(sizes.vcpus());
  summary.set_memory_mb(sizes.memory_mib());
  summary.set_disk_size_mb(sizes.disk_mib());
  for (const std::string& tag : version.tags()) summary.add_tags(E2bTag(tag));
  return summary;
}

TemplateSummary SummaryOf(const Template& shown, const Config& config) {
  const auto is_default = [](const TemplateVersion& version) {
    return std::ranges::count(version.tags(), kDefaultTag) > 0;
  };
  const auto found = std::ranges::find_if(shown.versions(), is_default);
  const BuildSummary build =
      SummaryOf(found == shown.versions().end() ? shown.versions(0) : *found, config);
  TemplateSummary summary;
  summary.set_template_id(shown.name());
  summary.add_names(shown.name());
  summary.add_aliases(shown.name());
  summary.set_is_default(shown.built_in());
  summary.set_build_id(build.build_id());
  summary.set_build_status(build.status());
  summary.set_cpu_count(build.cpu_count());
  summary.set_memory_mb(build.memory_mb());
  summary.set_disk_size_mb(build.disk_size_mb());
  *summary.mutable_tags() = build.tags();
  if (found != shown.versions().end()) *summary.mutable_default_build() = build;
  *summary.mutable_created_at() = shown.versions().rbegin()->created_at();
  *summary.mutable_updated_at() = shown.versions(0).created_at();
  summary.set_build_count(shown.versions_size());
  summary.set_envd_version(kEnvdVersion);
  summary.mutable_created_by()->set_null_value({});
  summary.mutable_last_spawned_at()->set_null_value({});
  return summary;
}

Task<HttpResponse> ListAllTemplates(Call& call) {
  const TemplateList list = co_await call.system.templates.catalog().List(call.caller.tenant);
  std::map<std::string, TemplateSummary> by_name;
  for (const Template& each : list.templates())
    by_name[each.name()] = SummaryOf(each, call.system.config);
  co_return PageResponse(call, by_name, Order::kAscending);
}

Task<HttpResponse> DescribeTemplate(Call& call) {
  co_return co_await Reply(200, SummaryOf(co_await TemplateOfCall(call), call.system.config));
}

// All that can be changed is whether it is public, and none is.
Task<HttpResponse> UpdateTemplate(Call& call) {
  const Template shown = co_await TemplateOfCall(call);
  if ((co_await call.Body<TemplateChange>()).public_())
    FailUnsupported("public templates: an admin can run `bulkhead template share`");
  co_return co_await Reply(200, SummaryOf(shown, call.system.config));
}

Task<HttpResponse> DeleteTemplate(Call& call) {
  const std::string& name = call.http.captures.at("template");
  if (!co_await DeleteSnapshots(call, name))
    co_await call.system.templates.catalog().Remove(call.caller.tenant, ReferenceTo(name));
  co_return NoContent();
}

// Whether the query's list, if it has one, names any of these.
template <class Values>
bool Selects(const Call& call, const std::string& parameter, const Values& values) {
  const std::optional<std::string> listed = call.Text(parameter);
  return !listed || std::ranges::any_of(Split(*listed, ','), [&](auto wanted) {
    return std::ranges::count(values, wanted) > 0;
  });
}

// The versions that have tags, and the other builds that are still on record.
Task<std::map<std::string, BuildSummary>> BuildsByAge(Call& call, const Template& shown) {
  std::map<std::string, BuildSummary> by_id;
  for (const auto& record :
       co_await call.system.templates.builds().records(call.caller.tenant).After(0)) {
    const TemplateBuild& build = record->build();
    if (build.name() != shown.name()) continue;
    TemplateVersion untagged;
    untagged.set_build_id(build.id());
    *untagged.mutable_created_at() = build.created_at();
    *untagged.mutable_settings() = record->recipe().settings();
    BuildSummary& summary = by_id[build.id()] = SummaryOf(untagged, call.system.config);
    summary.set_status(StatusOf(build));
    if (IsOver(build)) *summary.mutable_finished_at() = build.finished_at();
  }
  for (const TemplateVersion& version : shown.versions())
    by_id[BuildIdOf(version)].MergeFrom(SummaryOf(version, call.system.config));
  std::map<std::string, BuildSummary> by_age;
  for (const auto& [id, summary] : by_id) {
    if (Selects(call, "statuses", std::array{summary.status()}) &&
        Selects(call, "tags", summary.tags()))
      by_age[TokenByAge(FromTimestamp(summary.created_at()), id)] = summary;
  }
  co_return by_age;
}

Task<HttpResponse> ListBuilds(Call& call) {
  const Template shown = co_await TemplateOfCall(call);
  co_return PageResponse(call, co_await BuildsByAge(call, shown), Order::kDescending);
}

Task<HttpResponse> DescribeWithBuilds(Call& call) {
  const Template shown = co_await TemplateOfCall(call);
  const auto page = PageOf(call, co_await BuildsByAge(call, shown), Order::kDescending);
  TemplateSummary summary = SummaryOf(shown, call.system.config);
  summary.mutable_builds()->Add(page.items.begin(), page.items.end());
  co_return page.WithToken(co_await Reply(200, std::move(summary)));
}

Task<HttpResponse> ListTags(Call& call) {
  const Template shown = co_await TemplateOfCall(call);
  std::vector<TagSummary> tags;
  for (const TemplateVersion& version : shown.versions()) {
    for (const std::string& tag : version.tags()) {
      TagSummary& summary = tags.emplace_back();
      summary.set_tag(E2bTag(tag));
      summary.set_build_id(BuildIdOf(version));
      *summary.mutable_created_at() = version.created_at();
    }
  }
  co_return ArrayResponse(200, tags);
}

Task<HttpResponse> AssignTags(Call& call) {
  const auto change = co_await call.Body<TagChange>();
  const Template tagged = co_await call.system.templates.catalog().Tag(
      call.caller.tenant, ReferenceTo(change.target()), NativeTags(change.tags()));
  call.made = {tagged.name()};
  BuildSummary summary = SummaryOf(tagged.versions(0), call.system.config);
  *summary.mutable_tags() = change.tags();
  co_return co_await Reply(201, summary);
}

Task<HttpResponse> RemoveTags(Call& call) {
  const auto change = co_await call.Body<TagChange>();
  call.made = {ReferenceTo(change.name()).name.str()};
  for (const std::string& tag : NativeTags(change.tags())) {
    co_await call.system.templates.catalog().Remove(
        call.caller.tenant, {ReferenceTo(change.name()).name, TemplateReference::CheckedTag(tag)});
  }
  co_return NoContent();
}

}  // namespace

void AddTemplateRoutes(Routes& routes) {
  routes.Add("POST", "/templates/tags", AssignTags);
  routes.Add("DELETE", "/templates/tags", RemoveTags);
  for (const char* pattern : {"/templates", "/v2/templates"})
    routes.Add("GET", pattern, Listing<ListAllTemplates>);
  for (const char* pattern : {"/templates/aliases/{template}", "/v2/templates/{template}"})
    routes.Add("GET", pattern, DescribeTemplate);
  routes.Add("GET", "/templates/{template}/tags", ListTags);
  routes.Add("GET", "/templates/{template}/builds", Listing<ListBuilds>);
  routes.Add("GET", "/templates/{template}", Listing<DescribeWithBuilds>);
  for (const char* pattern : {"/templates/{template}", "/v2/templates/{template}"})
    routes.Add("PATCH", pattern, UpdateTemplate);
  routes.Add("DELETE", "/templates/{template}", DeleteTemplate);
}

}  // namespace bulkhead::e2b
