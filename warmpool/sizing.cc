#include "warmpool/sizing.h"

#include <uv.h>

#include <algorithm>

namespace bulkhead {
namespace {

constexpr uint64_t kVmmOverheadMib = 96;  // Mostly the emulator's translation cache.
constexpr uint64_t kSlotMib = 48;

uint64_t FreeMib(const Config::Worker& worker, uint64_t used_mib) {
  return std::max<uint64_t>(worker.memory_mib(), used_mib) - used_mib;
}

}  // namespace

Host ThisHost() {
  uint64_t bytes = uv_get_total_memory();
  if (const uint64_t limit = uv_get_constrained_memory()) bytes = std::min(bytes, limit);
  return {.memory_mib = bytes >> 20, .cores = uv_available_parallelism()};
}

Config::Worker WithHostShare(Config::Worker worker, const Host& host, uint32_t workers) {
  if (worker.memory_mib() == 0) worker.set_memory_mib(host.memory_mib * 3 / 4 / workers);
  // Jobs often wait, so there are more of them than cores.
  if (worker.max_jobs() == 0)
    worker.set_max_jobs(std::max(2U, std::max(8U, 4 * host.cores) / workers));
  return worker;
}

uint32_t JobLimit(const Config::Worker& worker) { return FreePlaces(worker, 0, 0); }

uint64_t ChargeFor(uint32_t guest_mib) { return guest_mib + kVmmOverheadMib; }

uint32_t LargestVm(const Config::Worker& worker, uint64_t used_mib) {
  return FreeMib(worker, used_mib + kVmmOverheadMib);
}

uint32_t FreePlaces(const Config::Worker& worker, uint32_t jobs, uint64_t used_mib) {
  return std::min<uint64_t>(std::max(worker.max_jobs(), jobs) - jobs,
                            FreeMib(worker, used_mib) / ChargeFor(worker.vm_memory_mib()));
}

uint32_t SlotLimit(const Config::Worker& worker, uint64_t used_mib) {
  return FreeMib(worker, used_mib) / kSlotMib;
}

}  // namespace bulkhead
