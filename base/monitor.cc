#include "base/monitor.h"

#include "base/log.h"
#include "base/metrics.h"

namespace bulkhead {

void AddMonitorRoutes(Router& router, Obstacle obstacle) {
  router.Add("GET", "/metrics", [](HttpRequest&) -> Task<HttpResponse> {
    co_return HttpResponse::Text(200, MetricsText());
  });
  router.Add("GET", "/healthz",
             [](HttpRequest&) -> Task<HttpResponse> { co_return HttpResponse::Text(200, "ok\n"); });
  router.Add("GET", "/readyz", [obstacle](HttpRequest& request) -> Task<HttpResponse> {
    const std::string reason = obstacle();
    const bool ready = reason.empty() || reason.starts_with(request.query["exclude"] + ':');
    co_return ready ? HttpResponse::Text(200, "ready\n") : HttpResponse::Text(503, reason + '\n');
  });
}

Task<> ServeMonitor(std::string address, Obstacle obstacle) {
  Gauge("bulkhead_start_time_seconds", "When this process started.")
      .Set(Seconds(WallNow().time_since_epoch()));
  Router router;
  AddMonitorRoutes(router, std::move(obstacle));
  Fd listener = Listen(address);
  LogInfo("serving metrics", {{"address", LocalEndpoint(listener).ToString()}});
  co_await ServeHttp(std::move(listener), router);
}

}  // namespace bulkhead
