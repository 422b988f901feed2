#include "api/listing.h"
#include "api/native/event_stream.h"
#include "base/text/text.h"
#include "templates/sharing.h"

namespace bulkhead {
namespace {

TemplateReference TemplateInPath(const Call& call) {
  return TemplateReference::Parse(call.http.captures.at("name"));
}

BuildKey BuildInPath(const Call& call) {
  const std::string& id = call.http.captures.at("id");
  if (!BuildId::IsValid(id)) Fail(Code::kNotFound, "there is no build {}", Quote(id));
  return {call.caller.tenant, BuildId(id)};
}

Task<HttpResponse> ListTemplates(Call& call) {
  co_return co_await Reply(200, co_await call.system.templates.catalog().List(call.caller.tenant));
}

Task<HttpResponse> ShowTemplate(Call& call) {
  TemplateCatalog& catalog = call.system.templates.catalog();
  co_return co_await Reply(200, co_await catalog.Show(call.caller.tenant, TemplateInPath(call)));
}

Task<HttpResponse> RemoveTemplate(Call& call) {
  TemplateCatalog& catalog = call.system.templates.catalog();
  co_return co_await Reply(200, co_await catalog.Remove(call.caller.tenant, TemplateInPath(call)));
}

Task<HttpResponse> TagTemplate(Call& call) {
  const auto request = co_await call.Body<TagRequest>();
  co_return co_await Reply(200, co_await call.system.templates.catalog().Tag(
                                    call.caller.tenant, TemplateInPath(call),
                                    {request.tags().begin(), request.tags().end()}));
}

Task<HttpResponse> ShareWithAll(Call& call) {
  co_return co_await Reply(
      200, co_await ShareTemplate(call.system.store, call.caller.tenant, TemplateInPath(call)));
}

Task<HttpResponse> StopSharing(Call& call) {
  co_return co_await Reply(200,
                           co_await UnshareTemplate(call.system.store, TemplateInPath(call).name));
}

Task<HttpResponse> StartBuild(Call& call) {
  const Duration wait = call.Wait();
  TemplateClient& templates = call.system.templates;
  TemplateBuild build = co_await templates.Build(call.caller.tenant, call.http.captures.at("name"),
                                                 co_await call.OptionalBody<TemplateBuildSpec>());
  call.made = {build.id()};
  call.http.ReleaseBody();
  build = co_await templates.AwaitBuild({call.caller.tenant, BuildId(build.id())}, wait);
  HttpResponse response = co_await Reply(IsOver(build) ? 200 : 202, build);
  response.head.headers.Add("Location", "/v1/builds/" + build.id());
  co_return response;
}

Task<HttpResponse> ListBuilds(Call& call) {
  return ReplyWithLatest(
      call, call.system.templates.builds().records(call.caller.tenant),
      +[](TemplateBuildList& list, const BuildRecord& record) {
        *list.add_builds() = record.build();
      });
}

Task<HttpResponse> GetBuild(Call& call) {
  co_return co_await Reply(
      200, co_await call.system.templates.AwaitBuild(BuildInPath(call), call.Wait()));
}

Task<HttpResponse> CancelBuild(Call& call) {
  co_return co_await Reply(200, co_await call.system.templates.builds().Cancel(BuildInPath(call)));
}

// A worker logs before it ends a build, so a log that is read to its end after that is whole.
Task<> EmitBuildLog(Builds& builds, BuildKey key, uint64_t position,
                    const HttpResponse::Emit& emit) {
  for (int idle = 1;; ++idle) {
    const TemplateBuild build = (co_await builds.Get(key))->build();
    for (Builds::LogPage page; !(page = co_await builds.ReadLog(key, position)).news.empty();) {
      position = page.position;
      std::string events;
      for (const BuildNews& news : page.news) {
        events +=
            Serialize(ServerEvent{news.step() > 0 ? "step" : "output", ToJson(news),
                                  &news == &page.news.back() ? std::to_string(position) : ""});
      }
      co_await emit(events);
    }
    if (IsOver(build)) co_return co_await emit(Serialize(ServerEvent{"result", ToJson(build)}));
    if (idle % 20 == 0) co_await emit(kServerEventHeartbeat);
    co_await Sleep(100ms);
  }
}

Task<HttpResponse> StreamBuildLog(Call& call) {
  Builds& builds = call.system.templates.builds();
  const BuildKey key = BuildInPath(call);
  co_await builds.Get(key);
  const auto from =
      ParseNumber<uint64_t>(call.http.head.headers.Get("Last-Event-ID").value_or("0"));
  if (!from) Fail(Code::kInvalidArgument, "Last-Event-ID is not from this stream");
  co_return EventStream([&builds, key, from](const HttpResponse::Emit& emit) {
    return EmitBuildLog(builds, key, *from, emit);
  });
}

Task<HttpResponse> ReplyWithUpload(const UploadId& id) {
  Upload upload;
  upload.set_id(id.str());
  return Reply(200, upload);
}

Task<HttpResponse> PutUpload(Call& call) {
  const UploadId id(call.http.captures.at("id"));
  co_await call.system.templates.Upload(call.caller.tenant, id, TemplateClient::Naming::kByDigest,
                                        [&] { return call.http.ReadSome(); });
  co_return co_await ReplyWithUpload(id);
}

Task<HttpResponse> GetUpload(Call& call) {
  const UploadId id(call.http.captures.at("id"));
  if (!co_await call.system.templates.HasUpload(call.caller.tenant, id))
    Fail(Code::kNotFound, "there is no upload {}", id.str());
  co_return co_await ReplyWithUpload(id);
}

}  // namespace

void AddTemplateRoutes(NativeRoutes& routes) {
  routes.Add("GET", "/v1/templates", Listing<ListTemplates>);
  routes.Add("GET", "/v1/templates/{name}", ShowTemplate);
  routes.Add("DELETE", "/v1/templates/{name}", RemoveTemplate);
  routes.Add("POST", "/v1/templates/{name}/tags", TagTemplate);
  routes.Add("POST", "/v1/templates/{name}/share", ShareWithAll);
  routes.Add("DELETE", "/v1/templates/{name}/share", StopSharing);
  routes.Add("POST", "/v1/templates/{name}/builds", StartBuild);
  routes.Add("GET", "/v1/builds", Listing<ListBuilds>);
  routes.Add("GET", "/v1/builds/{id}", GetBuild);
  routes.Add("POST", "/v1/builds/{id}/cancel", CancelBuild);
  routes.Add("GET", "/v1/builds/{id}/logs", StreamBuildLog);
  routes.Add("PUT", "/v1/uploads/{id}", PutUpload);
  routes.Add("GET", "/v1/uploads/{id}", GetUpload);
}

}  // namespace bulkhead
