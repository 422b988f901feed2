#include "tests/simulation/fleet/fleet.h"

#include "api/api.h"
#include "base/async/combinators.h"
#include "dispatcher/dispatcher.h"
#include "store/encryption/key_file.h"
#include "tests/simulation/fleet/fake_gateway.h"
#include "tests/simulation/world/world.h"
#include "worker/worker.h"

namespace bulkhead::simulation {
namespace {

Config ConfigFor(const std::string& host) {
  const TemporaryFolder& folder = TheWorld().folder;
  Config config;
  config.mutable_nats()->set_url("nats://" + host);
  config.mutable_redis()->set_url("redis://" + host);
  config.mutable_monitor()->set_listen(host + ":0");
  config.mutable_storage()->set_data_dir(folder / "data");
  config.mutable_storage()->set_cache_dir(folder / "cache");
  config.mutable_storage()->set_key(folder / "storage.key");
  config.mutable_storage()->set_tenant_keys(folder / "tenant-keys");
  EnsureKeyFile(config.storage().key());
  config.mutable_gateway()->set_socket(folder / "gateway");
  config.mutable_api()->set_listen(host + ":7420");
  config.mutable_api()->set_admin_key(kAdminKey);
  config.mutable_pool()->set_min_ready(1);

  Config::Worker& worker = *config.mutable_worker();
  worker.set_name(host);
  worker.set_listen(host + ":0");
  worker.set_tls(false);
  worker.set_max_jobs(4);
  worker.set_memory_mib(2500);
  worker.set_cores(2);
  worker.set_cpu_overcommit(4);
  worker.set_disk_mib(6144);
  worker.set_disk_overcommit(2);
  return config;
}

}  // namespace

Fleet::Fleet(Ledger& ledger, const Plan& plan) : ledger_(ledger) {
  gateway_.Spawn(RunFakeGateway(ConfigFor("").gateway().socket()));
  for (const auto& [role, count] :
       {std::pair{"api", plan.apis}, {"dispatcher", plan.dispatchers}, {"worker", plan.workers}}) {
    for (int number = 1; number <= count; ++number) {
      const std::string name = Format("{}-{}", role, number);
      Config& config = hosts_[name].config = ConfigFor(name);
      plan.configure(config);
      ledger_.AddWorker(config.worker());
      Start(name);
    }
  }
}

void Fleet::Start(const std::string& host) {
  if (IsUp(host)) return;
  TheWorld().history.Tell(host + " starts");
  hosts_.at(host).stop.emplace();
  hosts_.at(host).role.Spawn(KeepRunning(host, hosts_.at(host)));
}

void Fleet::Kill(const std::string& host) {
  TheWorld().history.Tell(host + " is killed");
  TheWorld().nats.Disconnect(host);  // First, since a real process runs no destructors.
  hosts_.at(host).role.Cancel();
}

Task<> Fleet::Drain(const std::string& worker) {
  TheWorld().history.Tell(worker + " is asked to stop");
  hosts_.at(worker).stop->Set();
  co_await hosts_.at(worker).role.Join();
}

std::vector<std::string> Fleet::Hosts(std::string_view role) const {
  std::vector<std::string> names;
  for (const auto& [name, host] : hosts_) {
    if (name.starts_with(role)) names.push_back(name);
  }
  return names;
}

// A role may give up on starting during an outage, and is then started again, as by systemd.
Task<> Fleet::KeepRunning(std::string name, Host& host) {
  while (const auto error = co_await Failure(RunRole(name, host))) {
    const std::string news = Format("{} has exited: {}", name, error->what());
    error->transient() ? TheWorld().history.Tell(news) : TheWorld().Fail(news);
    co_await Sleep(1s);
  }
}

Task<> Fleet::RunRole(const std::string& name, Host& host) {
  if (name.starts_with("api")) return RunApi(host.config);
  if (name.starts_with("dispatcher")) return RunDispatcher(host.config);
  return RunWorker(host.config, host.stop->Wait(), FakeBackends(ledger_, host.vm_faults));
}

}  // namespace bulkhead::simulation
