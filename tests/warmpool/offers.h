// What the warm pool's tests announce and ask for.
#pragma once

#include "warmpool/registry.h"

namespace bulkhead {

inline WorkerId WorkerNamed(const std::string& name) {
  WorkerId id;
  id.set_name(name);
  id.set_instance("1");
  return id;
}

// Of a worker that runs out of places for jobs before anything else.
inline Offer OfferOf(uint32_t jobs, uint32_t ready = 0, const std::string& vmm = "qemu 7") {
  Offer offer{.free = {1000, 1'000'000, 1'000'000},
              .free_jobs = jobs,
              .default_size = {1, 512, 2048},
              .vmms = {vmm}};
  offer.status.set_free(jobs);
  SetSize(*offer.status.mutable_largest(), {32, 2048, 10'000});
  offer.status.add_templates()->set_name("base");
  offer.status.mutable_templates(0)->set_ready(ready);
  return offer;
}

inline MachineRequest JobRequest(Resources size = {}, const std::string& tenant = "t") {
  return {.tenant = Tenant(tenant), .size = size, .pinned_template = "base", .is_job = true};
}

}  // namespace bulkhead
