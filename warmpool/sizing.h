// How many jobs and slots a host can hold, and how many hosts the fleet needs.
#pragma once

#include <cstdint>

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

// A worker's settings with memory_mib and max_jobs filled in, for one of `workers` on the host.
Config::Worker WithHostShare(Config::Worker worker, const Host& host, uint32_t workers = 1);

// A running VM is charged all its guest's memory, since nothing keeps it from using that. A paused
// slot shares the template's pages, and is charged only what is its own.
uint64_t ChargeFor(uint32_t guest_mib);
// These take the sum of those charges. A place is for a VM of the default size.
uint32_t LargestVm(const Config::Worker& worker, uint64_t used_mib);
// A sandbox takes memory as a job does, but mostly waits, and so does not count against max_jobs.
uint32_t FreePlaces(const Config::Worker& worker, uint32_t jobs, uint64_t used_mib);
uint32_t SlotLimit(const Config::Worker& worker, uint64_t used_mib);
uint32_t JobLimit(const Config::Worker& worker);
// How many VMs of the default size a quota allows.
uint32_t MostVms(const Config::Quota& quota, const Config::Worker& worker);

PoolLimits PoolLimitsOf(const Config& config, const std::string& template_name);

struct Workload {
  double jobs = 0;  // At once.
  uint64_t used_mib = 0;
  uint32_t slots_wanted = 0;
  double refill_load = 0;
};

// The share of a worker that its work needs, of whatever it would run out of first.
double LoadOf(const Config::Worker& worker, const Workload& workload);
// Enough to carry the workers' loads and to clear the backlog in a minute, with room to spare.
uint32_t WorkersWanted(const PoolStatus& pool, uint64_t backlog, const Config::Fleet& fleet);

}  // namespace bulkhead
