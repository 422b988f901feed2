// How much a worker may promise to machines. All of this is pure.
//
// Memory is never promised twice, since nothing keeps a guest from using all of its own. Cores and
// disk are, by worker.cpu_overcommit and worker.disk_overcommit.
#pragma once

#include "model/resources.h"

namespace bulkhead {

constexpr uint32_t kVmmOverheadMib = 96;  // Mostly the emulator's translation cache.

// What a machine of this size takes of that. Its VMM and its buffers take memory too.
Resources ChargeFor(const Resources& size);

// The settings have been filled in for the host. While `disk_mib` is not, disk is no limit.
Resources CapacityOf(const Config::Worker& worker);

// The largest machine whose charge fits in `free`. None has a disk that the host could not hold.
Resources LargestIn(const Resources& free, uint32_t host_disk_mib);

// How many jobs of the default size it can run at once.
uint32_t JobLimit(const Config::Worker& worker);

}  // namespace bulkhead
