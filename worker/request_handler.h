// Takes links from apis, and carries out their orders for sandboxes. See sandbox_worker.proto.
#pragma once

#include "base/link/handshake.h"
#include "worker/sandboxes/sandbox_table.h"

namespace bulkhead {

class RequestHandler {
 public:
  // Links come in by `handshake`. `claimed` is told each claim that comes with an order.
  RequestHandler(SandboxTable& sandboxes, const Handshake& handshake,
                 std::function<void(const std::string&)> claimed)
      : sandboxes_(sandboxes), handshake_(handshake), claimed_(std::move(claimed)) {}

  // Until it is cancelled.
  Task<> Serve(Fd listener);

 private:
  Task<> ServeLink(Fd socket);
  Task<> Take(std::unique_ptr<Stream> stream);
  Task<std::optional<RunningSandbox::Visit>> CarryOut(const SandboxOrder& order,
                                                      SandboxAnswer& answer);

  SandboxTable& sandboxes_;
  const Handshake& handshake_;
  const std::function<void(const std::string&)> claimed_;
  TaskSet orders_;  // They outlive their link, so that none is left half done.
};

}  // namespace bulkhead
