#include "tests/simulation/simulation.h"

namespace bulkhead::simulation {
namespace {

std::string RoomOf(const WorkerStatus& worker) {
  WorkerStatus room;
  room.set_running(worker.running());
  room.set_sandboxes(worker.sandboxes());
  room.set_free(worker.free());

  *room.mutable_used() = worker.used();
  *room.mutable_room() = worker.room();
  return room.ShortDebugString();
}

}  // namespace

Simulation::Simulation(const Fleet::Plan& plan, uint64_t seed) : world(seed), fleet(ledger, plan) {
  Await(Sleep(1s));
  const PoolStatus pool = Await(Pool());
  for (const WorkerStatus& worker : pool.workers()) idle_room_[worker.name()] = RoomOf(worker);
  EXPECT_EQ(idle_room_.size(), plan.workers) << world.history.Recent();
}

Simulation::~Simulation() {
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0)
    world.Fail("the test has failed");
}

User& Simulation::AddTenant(const std::string& tenant) {
  ApiKey wanted;
  wanted.set_tenant(tenant);
  const auto made = Await(admin.Call<ApiKey>("POST", "/v1/keys", ToJson(wanted)));
  return tenants_.emplace_back(tenant, made.key(), fleet.Hosts("api"));
}

std::string Simulation::WorkerOf(const std::string& name) {
  if (!Eventually([&] { return !ledger.VmsOf(name).empty(); }))
    Fail(Code::kTimedOut, "{} does not run", name);
  return ledger.VmsOf(name).back()->host;
}

void Simulation::KillVmmOf(const std::string& name) {
  world.history.Tell(Format("the VMM of {} dies on {}", name, WorkerOf(name)));
  std::function(ledger.VmsOf(name).back()->crash)();
}

bool Simulation::Runs(const std::string& worker, const std::string& name) const {
  return std::ranges::any_of(
      ledger.VmsOf(name), [&](const Ledger::Vm* vm) { return vm->host == worker && vm->running; });
}

void Simulation::Isolate(const std::string& host) {
  world.history.Tell(host + " is cut off");
  world.network.at(host).cut_from_nats.Begin();
  world.network.at(host).cut_from_the_rest.Begin();
  world.nats.Disconnect(host);
}

void Simulation::Rejoin(const std::string& host) {
  world.history.Tell(host + " is back");
  world.network.at(host).cut_from_nats.End();
  world.network.at(host).cut_from_the_rest.End();
}

Task<PoolStatus> Simulation::Pool() {
  return Retry([this] { return admin.Call<PoolStatus>("GET", "/v1/pool"); });
}

Task<std::string> Simulation::Leaks() {
  const PoolStatus pool = co_await Pool();
  std::string leaks;
  for (const std::string& name : fleet.Hosts("worker")) {
    if (!fleet.IsUp(name)) continue;
    const auto worker = std::ranges::find(pool.workers(), name, &WorkerStatus::name);
    if (worker == pool.workers().end()) co_return name + " offers nothing";
    if (RoomOf(*worker) != idle_room_[name])
      leaks +=
          Format("{} has {{{}}}, and began with {{{}}}. ", name, RoomOf(*worker), idle_room_[name]);
    ptrdiff_t vms = std::ranges::count(ledger.vms(), name, &Ledger::Vm::host);
    for (const TemplateStatus& each : worker->templates()) vms -= each.ready();
    if (vms != 0) leaks += Format("{} has {} VMs beside its slots. ", name, vms);
  }
  for (const QueueStatus& queue : pool.queues()) {
    if (queue.unfinished() > 0 || queue.vms() > 0)
      leaks += Format("a tenant has {{{}}}. ", queue.ShortDebugString());
  }
  co_return leaks;
}

void Simulation::ExpectNoLeaks() {
  std::string leaks;
  for (const Stopwatch waited; !(leaks = Await(Leaks())).empty(); Await(Sleep(500ms))) {
    if (waited.Elapsed() > 60s) return world.Fail(leaks);
  }
}

}  // namespace bulkhead::simulation
