#include "tests/simulation/random/faults.h"

#include <array>

#include "store/records/leases.h"

namespace bulkhead::simulation {
namespace {

// Each fault ends once it has been mended, and says whether it bit.
class Saboteur {
 public:
  explicit Saboteur(Simulation& simulation)
      : ledger_(simulation.ledger),
        fleet_(simulation.fleet),
        world_(simulation.world),
        chance_(world_.chance) {}

  Task<bool> KillApi() { return Kill(Any("api"), 3s); }
  Task<bool> KillDispatcher() { return Kill(Any("dispatcher"), 8s); }
  Task<bool> KillWorker() { return Kill(Any("worker"), chance_.OneIn(3) ? 25s : 3s); }

  Task<bool> DrainWorker() {
    const std::string worker = Any("worker");
    if (!fleet_.IsUp(worker) || fleet_.IsDraining(worker)) co_return false;
    co_await fleet_.Drain(worker);
    fleet_.Start(worker);
    co_return true;
  }

  Task<bool> KillVmm() {
    if (ledger_.vms().empty()) co_return false;
    const Ledger::Vm& vm = *chance_.Among(ledger_.vms());
    world_.history.Tell(Format("a VMM dies on {} {}", vm.host, vm.sandbox));
    std::function(vm.crash)();
    co_return true;
  }

  Task<bool> EmptyRedis() {
    world_.history.Tell("Redis is emptied");
    const bool held_something = world_.redis.Call({"DBSIZE"}).text != "0";
    world_.redis.Call({"FLUSHALL"});
    co_return held_something;
  }

  Task<bool> KillNats() {
    world_.nats.Crash();
    return Cause("NATS is down", world_.nats.down, chance_.OneIn(5) ? 25s : 2s);
  }

  Task<bool> LoseMessages() {
    const std::string host = Any("");
    return Cause(host + " loses messages", world_.network.at(host).lossy, 4s);
  }

  Task<bool> DelayMessages() {
    const std::string host = Any("");
    return Cause(host + " is slow", world_.network.at(host).slow, 4s);
  }

  Task<bool> BreakConnections() {
    const std::string host = Any("");
    world_.history.Tell(Format("the connections of {} break", host));
    if (chance_.OneIn(2)) world_.nats.Disconnect(host);
    co_return world_.network.BreakConnections(host);
  }

  Task<bool> LapseLease() {
    const std::string worker = Any("worker");
    Weather& weather = world_.network.at(worker);
    if (weather.cut_from_nats.active() || !fleet_.IsUp(worker)) co_return false;
    world_.history.Tell(worker + " is cut off");
    weather.cut_from_nats.Begin();
    if (chance_.OneIn(2)) weather.cut_from_the_rest.Begin();
    world_.nats.Disconnect(worker);
    co_await Sleep(Leases::kTerm + chance_.Between(-3s, 10s));  // Its holder trusts it 3 s less.
    world_.history.Tell(worker + " is back");
    weather.cut_from_the_rest.End();
    co_return weather.cut_from_nats.End();
  }

  Task<bool> FillJetStream() {
    return Cause("JetStream's disk is full", world_.nats.disk_full, chance_.OneIn(5) ? 25s : 3s);
  }
  Task<bool> FillBlobStore() { return Cause("the blobs' disk is full", world_.blobs_full, 6s); }

  Task<bool> FailSaves() {
    const std::string worker = Any("worker");
    return Cause("saves fail on " + worker, fleet_.vm_faults(worker).saves_fail, 10s);
  }

  Task<bool> FailStarts() {
    const std::string worker = Any("worker");
    return Cause("VMs fail to start on " + worker, fleet_.vm_faults(worker).starts_fail, 4s);
  }

 private:
  std::string Any(std::string_view role) {
    const std::vector<std::string> hosts = fleet_.Hosts(role);
    return chance_.Among(hosts);
  }

  Task<bool> Kill(std::string host, Duration longest) {
    if (!fleet_.IsUp(host)) co_return false;
    fleet_.Kill(host);
    co_await Sleep(chance_.Between(0s, longest));
    fleet_.Start(host);
    co_return true;
  }

  Task<bool> Cause(std::string what, Trouble& trouble, Duration longest) {
    if (trouble.active()) co_return false;
    world_.history.Tell(what);
    trouble.Begin();
    co_await Sleep(chance_.Between(0s, longest));
    world_.history.Tell("no longer: " + what);
    co_return trouble.End();
  }

  const Ledger& ledger_;
  Fleet& fleet_;
  World& world_;
  Chance& chance_;
};

struct Kind {
  const char* name;
  Task<bool> (Saboteur::*inject)();
  size_t weight;
};

constexpr std::array kKinds = {
    Kind{"killed api", &Saboteur::KillApi, 2},
    Kind{"killed dispatcher", &Saboteur::KillDispatcher, 3},
    Kind{"killed worker", &Saboteur::KillWorker, 2},
    Kind{"killed VMM", &Saboteur::KillVmm, 4},
    Kind{"killed NATS", &Saboteur::KillNats, 1},
    Kind{"emptied Redis", &Saboteur::EmptyRedis, 2},
    Kind{"drained worker", &Saboteur::DrainWorker, 1},
    Kind{"lost messages", &Saboteur::LoseMessages, 5},
    Kind{"late messages", &Saboteur::DelayMessages, 5},
    Kind{"broken connections", &Saboteur::BreakConnections, 4},
    Kind{"lapsed lease", &Saboteur::LapseLease, 2},
    Kind{"full JetStream", &Saboteur::FillJetStream, 1},
    Kind{"full blob store", &Saboteur::FillBlobStore, 2},
    Kind{"failed save", &Saboteur::FailSaves, 4},
    Kind{"failed start", &Saboteur::FailStarts, 2},
};

}  // namespace

Task<> InjectFaults(Simulation& simulation, Duration span, FaultCounts& counts) {
  Chance& chance = simulation.world.chance;
  // Each run has its own mix, since a rare kind bites deepest where the others leave it alone.
  std::vector<const Kind*> deck;
  for (const Kind& kind : kKinds) {
    counts.try_emplace(kind.name);
    deck.insert(deck.end(), kind.weight * (chance.OneIn(3) ? 1 : 4), &kind);
  }
  Saboteur saboteur(simulation);
  const auto inject = [&](const Kind& kind) -> Task<> {
    if (co_await (saboteur.*kind.inject)()) ++counts[kind.name];
  };
  TaskSet faults;
  const Duration longest_lull = chance.Between(1s, 4s);
  for (const Stopwatch elapsed; elapsed.Elapsed() < span;
       co_await Sleep(chance.Between(0s, longest_lull)))
    faults.Spawn(inject(*chance.Among(deck)));
  co_await faults.Join();
}

}  // namespace bulkhead::simulation
