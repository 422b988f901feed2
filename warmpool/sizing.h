// What share of its host a worker has, and how many hosts the fleet needs.
#pragma once

#include <cstdint>

#include "model/capacity.h"
#include "schemas/admin.pb.h"
#include "schemas/config.pb.h"
#include "warmpool/demand.h"

namespace bulkhead {

struct Host {
  uint64_t memory_mib;
  uint32_t cores;
};

// This machine, within the limits of our cgroup.
Host ThisHost();

// A worker's settings with cores, memory_mib and max_jobs filled in, for one of `workers` on the
// host.
Config::Worker WithHostShare(Config::Worker worker, const Host& host, uint32_t workers = 1);

// A paused slot shares the template's pages, and takes only what is its own.
uint32_t SlotLimit(uint32_t free_mib);

PoolLimits PoolLimitsOf(const Config& config, const std::string& template_name);

struct Workload {
  double jobs = 0;  // At once.
  Resources charged;
  uint32_t slots_wanted = 0;
  double refill_load = 0;
};

// The share of a worker that its work needs, of whatever it would run out of first.
double LoadOf(const Config::Worker& worker, const Workload& workload);
// Enough to carry the workers' loads and to clear the backlog in a minute, with room to spare.
uint32_t WorkersWanted(const PoolStatus& pool, uint64_t backlog, const Config::Fleet& fleet);

}  // namespace bulkhead
