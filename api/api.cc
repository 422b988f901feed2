#include "api/api.h"

#include "api/caretaker.h"
#include "api/native/routes.h"
#include "base/log.h"
#include "base/monitor.h"

namespace bulkhead {
namespace {

Task<> Serve(System& system, Fd listener, Obstacle obstacle) {
  co_await system.store.Open();
  co_await Retry([&] { return system.AddTenant(DefaultTenant()); }, 60s);
  system.serving = true;

  Router router;
  AddMonitorRoutes(router, std::move(obstacle));
  NativeRoutes native(router, system);
  AddJobRoutes(native);
  AddSandboxRoutes(native);
  AddProcessRoutes(native);
  AddFileRoutes(native);
  AddPortRoute(router, system);
  AddAdminRoutes(native);
  AddEgressRoutes(native);
  LogInfo("serving the API", {{"address", LocalEndpoint(listener).ToString()}});
  co_await All(ServeHttp(std::move(listener), router), RunCaretaker(system));
}

}  // namespace

Task<> RunApi(Config config) {
  System system(config);
  const Obstacle obstacle = [&] { return system.serving ? system.store.Obstacle() : "starting"; };
  co_await Race(Serve(system, Listen(config.api().listen()), obstacle),
                ServeMonitor(config.monitor().listen(), obstacle));
}

}  // namespace bulkhead
