#include "warmpool/sizing.h"

#include <uv.h>

#include <algorithm>
#include <cmath>

#include "base/io/files.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr uint32_t kSlotMib = 48;

// libuv knows of version 2 only from 1.45 on, and Debian 12 has 1.44.
uint64_t CgroupMemoryLimit() {
  uint64_t limit = uv_get_constrained_memory();
  if (limit == 0) limit = UINT64_MAX;
  const std::string groups = Exists("/proc/self/cgroup") ? ReadFile("/proc/self/cgroup") : "";
  for (const std::string_view line : Split(groups, '\n')) {
    if (!line.starts_with("0::")) continue;
    Path group = "/sys/fs/cgroup";
    for (const std::string_view name : Split(line.substr(3), '/')) {
      if (group /= name; !Exists(group / "memory.max")) continue;
      const std::string text = ReadFile(group / "memory.max");
      limit = std::min(limit, ParseNumber<uint64_t>(Trim(text)).value_or(limit));
    }
  }
  return limit;
}

}  // namespace

Host ThisHost() {
  const uint64_t bytes = std::min(uv_get_total_memory(), CgroupMemoryLimit());
  return {.memory_mib = bytes >> 20, .cores = uv_available_parallelism()};
}

Config::Worker WithHostShare(Config::Worker worker, const Host& host, uint32_t workers) {
  if (worker.memory_mib() == 0) worker.set_memory_mib(host.memory_mib * 3 / 4 / workers);
  if (worker.cores() == 0) worker.set_cores(std::max(1U, host.cores / workers));
  // Jobs often wait, so there are more of them than cores.
  if (worker.max_jobs() == 0)
    worker.set_max_jobs(std::max(2U, std::max(8U, 4 * host.cores) / workers));
  return worker;
}

uint32_t SlotLimit(uint32_t free_mib) { return free_mib / kSlotMib; }

PoolLimits PoolLimitsOf(const Config& config, const std::string& template_name) {
  const Config::Pool& pool = config.pool();
  Config::Pool::Bounds bounds;
  bounds.set_min_ready(template_name == "base" ? pool.min_ready() : 0);
  bounds.set_max_ready(std::max(pool.max_ready(), pool.min_ready()));
  if (pool.templates().contains(template_name))
    bounds.MergeFrom(pool.templates().at(template_name));
  return {bounds.min_ready(), bounds.max_ready(), config.templates().keep_warm_ms() * 1ms};
}

double LoadOf(const Config::Worker& worker, const Workload& workload) {
  const Resources needed =
      workload.charged + Resources{.memory_mib = workload.slots_wanted * kSlotMib};
  const Resources capacity = CapacityOf(worker);
  const auto share = [&](uint32_t Resources::* part) {
    return static_cast<double>(needed.*part) / capacity.*part;
  };
  return std::max({workload.jobs / JobLimit(worker), share(&Resources::vcpus),
                   share(&Resources::memory_mib), share(&Resources::disk_mib),
                   workload.refill_load});
}

uint32_t WorkersWanted(const PoolStatus& pool, uint64_t backlog, const Config::Fleet& fleet) {
  constexpr double kSecondsToClear = 60;
  double load = 0;
  double share_per_job = 0;
  for (const WorkerStatus& worker : pool.workers()) {
    load += worker.load();
    // A job that outlasts the minute needs a place of its own, and no more.
    const double places_per_job = std::min(worker.job_seconds() / kSecondsToClear, 1.0);
    share_per_job += places_per_job / std::max(worker.places(), 1U) / pool.workers_size();
  }
  load += static_cast<double>(backlog) * share_per_job;
  const double wanted = std::ceil(load * 100 / fleet.target_load_percent());
  const uint32_t least = std::max<uint32_t>(fleet.min_workers(), backlog > 0);
  return std::max(least, static_cast<uint32_t>(std::min<double>(wanted, fleet.max_workers())));
}

}  // namespace bulkhead
