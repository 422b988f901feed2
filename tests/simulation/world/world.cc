#include "tests/simulation/world/world.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace bulkhead::simulation {
namespace {

World* the_world = nullptr;

// Where the blob store's syncs take no time.
Path FolderInMemory() {
  return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
}

}  // namespace

World::Presence::Presence(World& world) { the_world = &world; }
World::Presence::~Presence() { the_world = nullptr; }

World::World(uint64_t seed_of_chance) : seed(seed_of_chance), folder(FolderInMemory()) {}

void World::Fail(std::string_view what) {
  const std::string before = std::exchange(failed_, true) ? "" : "\nAfter:\n" + history.Recent();
  ADD_FAILURE() << Format("seed {}, at {:.3f} s: {}{}", seed, Seconds(Now() - VirtualClock::kStart),
                          what, before);
  history.Tell(Format("FAILURE: {}", what));
}

World& TheWorld() { return *the_world; }
bool WorldExists() { return the_world != nullptr; }

}  // namespace bulkhead::simulation
