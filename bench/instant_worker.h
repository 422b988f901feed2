// Stands in for a worker, and runs no VM: it answers each job at once, and announces its room after
// each.
#pragma once

#include "base/link/handshake.h"
#include "store/records/held_lease.h"
#include "warmpool/fleet.h"

namespace bulkhead {

class InstantWorker {
 public:
  // With `keeps_records` it first stores each job's start and result, as a real worker does.
  InstantWorker(Store& store, Registry& registry, int number, bool keeps_records);

  // Takes no more jobs.
  Task<> Leave();

 private:
  Task<> Run();
  Task<> KeepAnnouncing();
  Task<> ServeLink(Fd socket);
  Task<> Answer(std::unique_ptr<Stream> stream);
  Task<JobRecord> Finish(const WorkerRequest& request);

  Store& store_;
  Registry& registry_;
  const bool keeps_records_;
  const Handshake handshake_{/*tls=*/false};
  HeldLease lease_{store_.leases};
  int links_ = 0;
  WorkerId id_;
  Offer offer_;
  std::vector<std::string> seen_claims_;
  Signal changed_;
  TaskSet tasks_;
};

}  // namespace bulkhead
