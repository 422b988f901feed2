#include "api/api.h"

#include <malloc.h>

#include "api/console/routes.h"
#include "api/e2b/routes.h"
#include "api/fusion/run_code.h"
#include "api/native/routes.h"
#include "api/nats/nats_clients.h"
#include "api/stream_settings.h"
#include "base/log.h"
#include "base/tls/context.h"

namespace bulkhead {
namespace {

std::optional<TlsIdentity> LoadIdentity(const Config::Api& config) {
  if (config.tls_certificate().empty() != config.tls_key().empty())
    Fail(Code::kInvalidArgument, "api.tls_certificate and api.tls_key go together");
  if (config.tls_key().empty()) return std::nullopt;
  return TlsIdentity(config.tls_certificate(), config.tls_key());
}

// The counts of requests tell what tenants are doing, and anyone may reach this port.
Task<HttpResponse> PublicMetrics(System& system, HttpRequest& request) {
  const std::string_view key = BearerKey(request);
  if (!key.empty() && (co_await system.Authenticate(key)).role == Role::kAdmin)
    co_return HttpResponse::Text(200, MetricsText());
  co_return HttpResponse::Text(200, "# The rest takes an admin key, or is on monitor.listen.\n" +
                                        MetricsText("bulkhead_start_time"));
}

void AddPublicMonitorRoutes(Router& router, System& system, Obstacle obstacle) {
  Router monitor;
  AddMonitorRoutes(monitor, std::move(obstacle));
  for (const auto& [method, pattern, handler] : monitor.routes()) {
    if (pattern != "/metrics") router.Add(method, pattern, handler);
  }
  router.Add("GET", "/metrics", std::bind_front(PublicMetrics, std::ref(system)));
}

// So that what a request gives back to the budget is free for the next one. By default each thread
// keeps a heap of its own, and with it blocks of up to 32 MiB.
void TuneAllocator() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 1_MiB);
  mallopt(M_TRIM_THRESHOLD, 8_MiB);
}

Task<> Serve(System& system, Fd listener, Obstacle obstacle) {
  const Config::Api& config = system.config.api();
  if (config.max_connections() == 0 || config.stall_timeout_ms() == 0)
    Fail(Code::kInvalidArgument, "api.max_connections and api.stall_timeout_ms must be at least 1");
  const ConnectionBudget::Limits limits{.connections = config.max_connections(),
                                        .stall = config.stall_timeout_ms() * 1ms};
  std::optional<TlsIdentity> identity = LoadIdentity(config);
  system.store.storage_keys.RequireKeyFile();
  co_await system.store.Open();
  co_await Retry([&] { return system.Open(); }, 60s);
  system.serving = true;

  const Endpoint address = LocalEndpoint(listener);
  const Front front(system, address.port, std::move(obstacle));
  LogInfo("serving the API", {{"address", address.ToString()}});
  co_await All(
      ServeHttp(std::move(listener), front.router(), limits, identity ? &*identity : nullptr),
      identity ? identity->FollowRenewals() : Forever(), system.store.Watch(), system.fleet.Run(),
      UpdateStreamSettings(system.store), system.tenants.KeepDeleting(), ServeNatsClients(system));
}

}  // namespace

struct Front::Protocols {
  NativeRoutes native;
  e2b::Routes e2b;
};

Front::Front(System& system, uint16_t port, Obstacle obstacle)
    : protocols_(new Protocols{{router_, system}, {router_, system, port}}) {
  AddPublicMonitorRoutes(router_, system, std::move(obstacle));
  AddNativeRoutes(protocols_->native);
  console::AddRoutes(router_, system);
  fusion::AddRoutes(protocols_->native);
  e2b::AddRoutes(protocols_->e2b);
}

Front::~Front() = default;

Task<> RunApi(Config config) {
  TuneAllocator();
  System system(config);
  const Obstacle obstacle = [&] { return system.serving ? system.store.Obstacle() : "starting"; };
  co_await Race(Serve(system, Listen(config.api().listen()), obstacle),
                ServeMonitor(config.monitor().listen(), obstacle));
}

}  // namespace bulkhead
