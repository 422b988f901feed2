#include "api/e2b/routes.h"

#include "api/access/gate.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "store/records/api_keys.h"

namespace bulkhead::e2b {

HttpResponse ErrorResponse(int status, std::string_view message) {
  HttpResponse response =
      HttpResponse::Json(status, WriteJson({{"code", status}, {"message", message}}));
  if (status == 429) response.head.headers.Add("Retry-After", "1");
  return response;
}

HttpResponse ErrorResponse(const Error& error) {
  return ErrorResponse(HttpResponse::ForError(error).head.status, error.what());
}

Task<HttpResponse> Answer(Task<HttpResponse> reply) {
  try {
    co_return co_await reply;
  } catch (const Error& error) {
    if (error.code() == Code::kInternal) LogError("a request failed", {{"error", error.what()}});
    co_return ErrorResponse(error);
  }
}

void FailUnsupported(std::string_view what) {
  Fail(Code::kInvalidArgument, "Bulkhead does not support {}; see docs/guides/e2b.md", what);
}

void Routes::Add(const std::string& method, const std::string& pattern, Handler handler) {
  AddKeyless(method, pattern,
             [this, rule = RuleFor(Format("{} {}", method, pattern)),
              handler = std::move(handler)](HttpRequest& request) -> Task<HttpResponse> {
               const std::string key = FromE2bKey(ApiKeyOf(request));
               if (key.empty())
                 Fail(Code::kUnauthenticated, "send an API key, as the header X-API-Key");
               Call call{system_, request, co_await Identify(system_, request, key)};
               co_return co_await ServeCall(rule, call, handler);
             });
}

void Routes::AddKeyless(const std::string& method, const std::string& pattern,
                        HttpHandler handler) {
  router_.Add(method, pattern,
              [this, route = std::string(RuleFor(Format("{} {}", method, pattern)).action),
               handler = std::move(handler)](HttpRequest& request) -> Task<HttpResponse> {
                HttpResponse response = co_await Answer(handler(request));
                requests_.Add({{"route", route}, {"status", std::to_string(response.head.status)}});
                co_return response;
              });
}

void AddRoutes(Routes& routes) {
  AddReportRoutes(routes);  // First, or /sandboxes/metrics would be taken for a sandbox.
  AddSandboxRoutes(routes);
  AddSnapshotRoutes(routes);
  AddTemplateRoutes(routes);
  AddBuildRoutes(routes);
  AddTeamRoutes(routes);
  AddSecretRoutes(routes);
  AddEnvdRoutes(routes);
  AddProcessService(routes);
  AddFilesystemService(routes);
  AddPortRoutes(routes);
  AddVolumeRoutes(routes);
}

}  // namespace bulkhead::e2b
