// A build takes three requests, with its uploads between them, and is then polled.
#include "api/e2b/routes.h"
#include "api/e2b/template_names.h"
#include "api/e2b/template_recipe.h"
#include "templates/recipe/recipe.h"

namespace bulkhead::e2b {
namespace {

// Where each recent poll ended, by build and entries read, so that the next need not start over.
using LogPositions = std::map<std::pair<std::string, uint64_t>, uint64_t>;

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
  const std::string ticket =
      co_await call.system.templates.builds().IssueTicket(call.caller.tenant, id);
  const Headers& headers = call.http.head.headers;
  const bool secure = !call.system.config.api().tls_certificate().empty() ||
                      headers.Get("X-Forwarded-Proto") == "https";
  link.set_url(Format("http{}://{}/uploads/{}", secure ? "s" : "", headers.Get("Host").value_or(""),
                      ticket));
  co_return co_await Reply(201, link);
}

Task<HttpResponse> TakeUpload(System& system, HttpRequest& request) {
  const UploadTicket ticket =
      co_await system.templates.builds().RedeemTicket(request.captures.at("ticket"));
  request.ChargeTo(ticket.tenant());
  co_await system.templates.Upload(Tenant(ticket.tenant()), UploadId(ticket.id()),
                                   TemplateClient::Naming::kFreely,
                                   [&] { return request.ReadSome(); });
  co_return HttpResponse::Json(200, "{}");
}

Task<HttpResponse> BeginBuild(Call& call) {
  const BuildKey key = BuildOf(call);
  co_await call.system.templates.builds().Get(key);
  const auto wanted = co_await call.Body<BuildSteps>();
  // FROM would take an unknown name for an image's.
  co_await call.system.templates.catalog().Resolve(key.tenant,
                                                   NativeTemplate(wanted.from_template()));
  Recipe recipe = RecipeOf(wanted);
  recipe.mutable_egress()->set_public_internet(call.system.config.e2b().allow_internet());
  co_await call.system.templates.Start(key, std::move(recipe));
  co_return HttpResponse::Json(202, "{}");
}

Task<HttpResponse> ReportBuild(Call& call, LogPositions& positions) {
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
  uint64_t position = known ? known.mapped() : 0;
  uint64_t count = known ? offset : 0;
  for (Builds::LogPage page; status.log_entries_size() < 100 &&
                             !(page = co_await builds.ReadLog(key, position)).news.empty();) {
    position = page.position;
    for (const BuildNews& news : page.news) {
      if (count++ < offset) continue;
      BuildStatus::Entry& entry = *status.add_log_entries();
      *entry.mutable_timestamp() = news.at();
      entry.set_level("info");
      entry.set_message(news.step() > 0 ? Heading(news) : std::string(Trim(news.text())));
    }
  }
  if (positions.size() >= 1000) positions.clear();
  positions[{build.id(), count}] = position;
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
  routes.Add("GET", "/templates/{template}/builds/{build}/status",
             [positions = std::make_shared<LogPositions>()](Call& call) {
               return ReportBuild(call, *positions);
             });
}

}  // namespace bulkhead::e2b
