// A build takes three requests, with its uploads between them, and is then polled.
#include <deque>

#include "api/e2b/routes.h"
#include "api/e2b/template_names.h"
#include "api/e2b/template_recipe.h"
#include "api/listing.h"
#include "api/preview.h"
#include "model/quota.h"
#include "templates/recipe/recipe.h"

namespace bulkhead::e2b {
namespace {

// The start of a page of a log, and how many entries come before it.
struct LogPosition {
  uint64_t position = 0;
  uint64_t count = 0;
};
// Where each recent poll ended, by build and entries read, so that the next need not start over.
using LogPositions = std::map<std::pair<std::string, uint64_t>, LogPosition>;

BuildKey BuildOf(const Call& call) {
  const std::string& id = call.http.captures.at("build");
  if (!BuildId::IsValid(id)) Fail(Code::kNotFound, "there is no build {}", Quote(id));
  return {call.caller.tenant, BuildId(id)};
}

Task<HttpResponse> CreateBuild(Call& call) {
  const auto wanted = co_await call.Body<NewBuild>();
  TemplateSettings sizes;
  sizes.set_vcpus(wanted.cpu_count());
  sizes.set_memory_mib(wanted.memory_mb());
  sizes.set_disk_mib(wanted.min_free_disk_mb());
  recipe::CheckSettings(sizes);
  const TemplateBuild build = co_await call.system.templates.builds().Create(
      call.caller.tenant, NativeTemplate(wanted.name().empty() ? wanted.alias() : wanted.name()),
      NativeTags(wanted.tags()), sizes);
  call.made = {build.name(), build.id()};
  TemplateSummary summary;
  summary.set_template_id(build.name());
  summary.set_build_id(build.id());
  summary.add_names(build.name());
  summary.add_aliases(build.name());
  for (const std::string& tag : build.tags()) summary.add_tags(E2bTag(tag));
  co_return co_await Reply(202, summary);
}

Task<HttpResponse> OfferUpload(Call& call) {
  const UploadId id = UploadOf(call.http.captures.at("hash"));
  UploadLink link;
  link.set_present(co_await call.system.templates.HasUpload(call.caller.tenant, id));
  const std::string ticket = co_await call.system.templates.builds().IssueTicket(
      call.caller.tenant, id, call.caller.key_id);
  link.set_url(Format("{}{}/uploads/{}", SchemeOf(call.http, call.system.config),
                      call.http.head.headers.Get("Host").value_or(""), ticket));
  co_return co_await Reply(201, link);
}

Task<HttpResponse> StoreUpload(System& system, HttpRequest& request, const UploadTicket& ticket) {
  request.ChargeTo(ticket.tenant());
  co_await system.templates.Upload(Tenant(ticket.tenant()), UploadId(ticket.id()),
                                   TemplateClient::Naming::kFreely,
                                   [&] { return request.ReadSome(); });
  co_return HttpResponse::Json(200, "{}");
}

Task<HttpResponse> TakeUpload(System& system, HttpRequest& request) {
  const UploadTicket ticket =
      co_await system.templates.builds().CheckTicket(request.captures.at("ticket"));
  const auto holder = co_await system.callers.Find(Tenant(ticket.tenant()), ticket.key_id());
  if (!holder) Fail(Code::kUnauthenticated, "the key that asked for this upload link was revoked");
  co_return co_await system.revocations.Guard(*holder, StoreUpload(system, request, ticket));
}

// Programs count on the disk that E2B gives unasked; Harbor does not even pass on what a task
// declares. 0, for the workers' default, if that much could not be had.
Task<uint32_t> UsualDisk(Call& call) {
  const Resources size{.disk_mib = call.system.config.e2b().disk_mib()};
  try {
    RequireWithinQuota(call.system.store.quotas.Of(call.caller.tenant), size);
    co_await call.system.fleet.placement().RequirePossible(size);
  } catch (const Error&) {
    co_return 0;
  }
  co_return size.disk_mib;
}

Task<HttpResponse> BeginBuild(Call& call) {
  const BuildKey key = BuildOf(call);
  const Builds::Stored created = co_await call.system.templates.builds().Get(key);
  const auto wanted = co_await call.Body<BuildSteps>();
  // FROM would take an unknown name for an image's.
  const PinnedTemplate origin = co_await call.system.templates.catalog().Resolve(
      key.tenant, NativeTemplate(wanted.from_template()));
  Recipe recipe = RecipeOf(wanted, /*has_own_user=*/!origin.reference.version.empty());
  if (created->recipe().settings().disk_mib() == 0 && origin.definition.settings().disk_mib() == 0)
    recipe.mutable_settings()->set_disk_mib(co_await UsualDisk(call));
  recipe.mutable_egress()->set_public_internet(call.system.config.e2b().allow_internet());
  co_await call.system.templates.Start(key, std::move(recipe));
  co_return HttpResponse::Json(202, "{}");
}

BuildStatus::Entry EntryOf(const BuildNews& news) {
  BuildStatus::Entry entry;
  *entry.mutable_timestamp() = news.at();
  entry.set_level("info");
  entry.set_message(news.step() > 0 ? Heading(news) : std::string(Trim(news.text())));
  return entry;
}

// Every entry has the level `info`, so a higher one selects none.
size_t EntriesWanted(const Call& call) {
  constexpr size_t kMostEntries = 100;
  const std::string level = call.Text("level").value_or("debug");
  if (level == "warn" || level == "error") return 0;
  if (level != "debug" && level != "info")
    Fail(Code::kInvalidArgument, "`level` must be one of debug, info, warn, error");
  return std::min<uint64_t>(call.Number("limit", kMostEntries), kMostEntries);
}

// From `cursor`, in Unix milliseconds, towards the end of the log or its start.
Task<HttpResponse> ReadBuildLog(Call& call) {
  Builds& builds = call.system.templates.builds();
  const BuildKey key = BuildOf(call);
  co_await builds.Get(key);
  const std::string direction = call.Text("direction").value_or("forward");
  if (direction != "forward" && direction != "backward")
    Fail(Code::kInvalidArgument, "`direction` must be forward or backward");
  const bool backward = direction == "backward";
  const uint64_t cursor = call.Number("cursor", backward ? UINT64_MAX : 0);
  const size_t wanted = EntriesWanted(call);

  std::deque<BuildStatus::Entry> entries;
  for (Builds::LogPage page; (backward || entries.size() < wanted) &&
                             !(page = co_await builds.ReadLog(key, page.position)).news.empty();) {
    for (const BuildNews& news : page.news) {
      const uint64_t at = FromTimestamp(news.at()).time_since_epoch() / 1ms;
      if (backward && at <= cursor) entries.push_front(EntryOf(news));
      if (!backward && at >= cursor) entries.push_back(EntryOf(news));
      if (entries.size() > wanted) entries.pop_back();
    }
  }
  BuildLog log;
  log.mutable_logs()->Add(entries.begin(), entries.end());
  co_return co_await Reply(200, std::move(log));
}

Task<HttpResponse> ReportBuild(Call& call, LogPositions& positions) {
  Reservation memory(call.http.memory());
  co_await memory.Grow(kListMemory);
  Builds& builds = call.system.templates.builds();
  const BuildKey key = BuildOf(call);
  const TemplateBuild build = (co_await builds.Get(key))->build();
  BuildStatus status;
  status.set_template_id(build.name());
  status.set_build_id(build.id());
  status.set_status(StatusOf(build));
  if (!build.error().empty()) status.mutable_reason()->set_message(build.error());

  const uint64_t offset = call.Number("logsOffset", 0);
  const auto known = positions.extract({build.id(), offset});
  LogPosition start = known ? known.mapped() : LogPosition();
  const size_t wanted = EntriesWanted(call);
  const auto has_room = [&] { return std::cmp_less(status.log_entries_size(), wanted); };
  for (Builds::LogPage page;
       has_room() && !(page = co_await builds.ReadLog(key, start.position)).news.empty();) {
    uint64_t count = start.count;
    for (const BuildNews& news : page.news) {
      if (!has_room()) break;
      if (count++ >= offset) *status.add_log_entries() = EntryOf(news);
    }
    if (count == start.count + page.news.size()) start = {page.position, count};
  }
  if (positions.size() >= 1000) positions.clear();
  positions[{build.id(), offset + status.log_entries_size()}] = start;
  co_return co_await Reply(200, status);
}

}  // namespace

void AddBuildRoutes(Routes& routes) {
  routes.Add("POST", "/v3/templates", CreateBuild);
  routes.Add("GET", "/templates/{template}/files/{hash}", OfferUpload);
  routes.AddKeyless("PUT", "/uploads/{ticket}", [&routes](HttpRequest& request) {
    return TakeUpload(routes.system(), request);
  });
  routes.Add("POST", "/v2/templates/{template}/builds/{build}", BeginBuild);
  routes.Add("GET", "/templates/{template}/builds/{build}/logs", Listing<ReadBuildLog>);
  routes.Add("GET", "/templates/{template}/builds/{build}/status",
             [positions = std::make_shared<LogPositions>()](Call& call) {
               return ReportBuild(call, *positions);
             });
}

}  // namespace bulkhead::e2b
