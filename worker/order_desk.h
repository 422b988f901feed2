// Takes links from apis, and carries out their orders for sandboxes. See sandbox_worker.proto.
#pragma once

#include "base/link/door.h"
#include "worker/residence.h"

namespace bulkhead {

class OrderDesk {
 public:
  // Links come in by `door`. `claimed` is told each claim that comes with an order.
  OrderDesk(Residence& residence, const Door& door, std::function<void(const std::string&)> claimed)
      : residence_(residence), door_(door), claimed_(std::move(claimed)) {}

  // Until it is cancelled.
  Task<> Serve(Fd listener);

 private:
  Task<> ServeLink(Fd socket);
  Task<> Take(std::unique_ptr<Stream> stream);
  Task<std::optional<Resident::Visit>> CarryOut(const SandboxOrder& order, SandboxAnswer& answer);

  Residence& residence_;
  const Door& door_;
  const std::function<void(const std::string&)> claimed_;
  TaskSet orders_;  // They outlive their link, so that none is left half done.
};

}  // namespace bulkhead
