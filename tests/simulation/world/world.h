// All that lies outside Bulkhead's processes: time, chance, the network, the servers and the disks.
//
// The files in seams/ define the functions by which base/ reaches those, and lead them here. The
// linker then leaves base/'s own out, so the product has no hook for tests.
#pragma once

#include "tests/simulation/world/chance.h"
#include "tests/simulation/world/history.h"
#include "tests/simulation/world/nats_server.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/redis_server.h"
#include "tests/simulation/world/virtual_clock.h"

namespace bulkhead::simulation {

// There is one at a time.
class World {
 private:
  // First to come and last to go, since the members use the world.
  struct Presence {
    explicit Presence(World& world);
    ~Presence();
  } presence_{*this};

 public:
  explicit World(uint64_t seed_of_chance);

  // Fails the test, with the seed and what led up to it.
  void Fail(std::string_view what);

  const uint64_t seed;
  Chance chance{seed};
  VirtualClock clock;
  History history;
  const TemporaryFolder folder;
  Network network{folder.path()};
  NatsServer nats;
  RedisServer redis{folder.path()};
  Trouble blobs_full;

 private:
  bool failed_ = false;
};

World& TheWorld();
bool WorldExists();

}  // namespace bulkhead::simulation
