// A whole Bulkhead on one machine: NATS, Redis and every role, each a process of its own, exactly
// as a cluster would run them.
#pragma once

#include <list>

#include "base/async/task_set.h"
#include "cli/api_client.h"
#include "cli/stack/data_folder.h"
#include "cli/stack/service.h"
#include "schemas/config.pb.h"

namespace bulkhead {

struct StackPlan {
  Path config_file;
  Environment overrides;  // Of the config, for every role.
  uint32_t workers = 1;
  uint32_t dispatchers = 1;
  std::optional<uint32_t> pool;  // Over all workers.
  bool gateways = true;
};

class Stack {
 public:
  explicit Stack(StackPlan plan);

  // Ends once it can run jobs, and has written its env file.
  Task<> Start();
  // Leaves no process behind. Also for a stack that failed to start.
  Task<> Stop(Duration grace);

  const ApiAccess& api() const { return api_; }
  const DataFolder& folder() const { return folder_; }

 private:
  Task<> StartServers();
  void StartRoles(Fd api_listener);
  void StartGateways();
  Path GatewaySocket(uint32_t worker) const;
  void StartRole(const std::string& role, const std::string& name, Environment settings,
                 Fd listener = {}, Fd monitor = {});
  void Supervise(Service& service, Service::Watchdog watchdog = {});
  void WriteProcessList() const;
  Task<> AwaitReady(const Service& role) const;

  StackPlan plan_;
  Config config_;
  DataFolder folder_;
  Fd lock_;
  Installation installation_;
  ApiAccess api_;
  std::vector<std::string> listener_urls_;
  Environment client_variables_;
  std::list<Service> servers_;
  std::list<Service> workers_;
  std::list<Service> roles_;  // The others.
  TaskSet supervisors_;
};

}  // namespace bulkhead
