// E2B's protocol, as adapters over the native operations. docs/guides/e2b.md says what is
// supported.
#pragma once

#include "api/e2b/signers.h"
#include "api/native/routes.h"
#include "base/json/splice.h"
#include "base/text/text.h"

namespace bulkhead::e2b {

// {"code": STATUS, "message": ...}. The SDKs go by the body's code rather than the status.
HttpResponse ErrorResponse(int status, std::string_view message);
HttpResponse ErrorResponse(const Error& error);
// The reply, or its failure in that form.
Task<HttpResponse> Answer(Task<HttpResponse> reply);

inline HttpResponse NoContent() { return {.head = {.status = 204}}; }

// A JSON array of Protobuf messages.
template <class Messages>
HttpResponse ArrayResponse(int status, const Messages& messages) {
  std::vector<std::string> items;
  items.reserve(messages.size());
  for (const auto& message : messages) items.push_back(ToJson(message));
  return HttpResponse::Json(status, SpliceJsonArray(items));
}

// Throws kInvalidArgument, so that no option is ever taken for granted that was not.
[[noreturn]] void FailUnsupported(std::string_view what);

// From the header X-API-Key, or else a bearer token.
inline std::string_view ApiKeyOf(const HttpRequest& request) {
  return request.head.headers.Get("X-API-Key").value_or(BearerKey(request));
}

// The control API, which takes an API key as the header X-API-Key.
class Routes {
 public:
  using Handler = std::function<Task<HttpResponse>(Call&)>;

  // `port` is the one that clients connect to.
  Routes(Router& router, System& system, uint16_t port)
      : router_(router), system_(system), port_(port) {}

  void Add(const std::string& method, const std::string& pattern, Handler handler);
  // For a handler that checks a credential of its own.
  void AddKeyless(const std::string& method, const std::string& pattern, HttpHandler handler);

  Router& router() { return router_; }
  System& system() const { return system_; }
  Signers& signers() { return signers_; }
  uint16_t port() const { return port_; }

 private:
  Router& router_;
  System& system_;
  uint16_t port_;
  Signers signers_{system_};
  Counter requests_{"bulkhead_e2b_requests_total", "Requests in E2B's protocol."};
};

// All of the groups below.
void AddRoutes(Routes& routes);

void AddReportRoutes(Routes& routes);
void AddSandboxRoutes(Routes& routes);
void AddSnapshotRoutes(Routes& routes);
void AddTemplateRoutes(Routes& routes);
void AddBuildRoutes(Routes& routes);
void AddTeamRoutes(Routes& routes);
void AddSecretRoutes(Routes& routes);
void AddVolumeRoutes(Routes& routes);
void AddEnvdRoutes(Routes& routes);
void AddProcessService(Routes& routes);
void AddFilesystemService(Routes& routes);
void AddPortRoutes(Routes& routes);

}  // namespace bulkhead::e2b
