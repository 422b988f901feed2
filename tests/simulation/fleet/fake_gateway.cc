#include "tests/simulation/fleet/fake_gateway.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/io/socket.h"
#include "base/io/unix_stream.h"
#include "base/link/message_stream.h"
#include "schemas/gateway.pb.h"

namespace bulkhead::simulation {
namespace {

Task<> TakeOrders(Fd socket) {
  MessageStream worker(std::make_unique<UnixStream>(std::move(socket)), 1_MiB);
  gateway::Notice done;
  done.set_done(true);
  while (const auto order = co_await worker.Receive<gateway::Order>()) {
    if (!order->renew()) co_await worker.Send(done);
  }
}

}  // namespace

Task<> RunFakeGateway(Path socket) {
  return ServeConnections(ListenUnix(socket), 1024, [](Fd worker) {
    return Discard(Failure(TakeOrders(std::move(worker))));
  });
}

}  // namespace bulkhead::simulation
