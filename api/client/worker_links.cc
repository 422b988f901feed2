#include "api/client/worker_links.h"

#include "base/bytes.h"
#include "base/link/handshake.h"

namespace bulkhead {

Task<WorkerAnswer> WorkerLinks::Send(const WorkerId& worker, const SandboxOrder& order) {
  std::shared_ptr<Link>& link = links_[worker.instance()];
  if (!link) {
    link = std::make_shared<Link>(Link::Side::kInitiator, /*max_streams=*/0);
    tasks_.Spawn(Carry(worker, link));
  }
  auto stream = std::make_unique<MessageStream>(link->Open(), order.exec() ? 1024_MiB : 1_MiB);
  co_await stream->Send(order);
  auto answer = co_await stream->Expect<SandboxAnswer>();
  if (answer.has_error())
    throw Error(CodeFromName(answer.error().code()), answer.error().message());
  co_return WorkerAnswer{std::move(answer), std::move(stream)};
}

Task<> WorkerLinks::Carry(WorkerId worker, std::shared_ptr<Link> link) {
  const auto error =
      co_await Failure(Race(ConnectAndServe(worker, *link), AwaitEndOfLease(worker)));
  links_.erase(worker.instance());
  link->Close(
      Format("lost the worker {}{}", worker.name(), error ? Format(": {}", error->what()) : ""));
}

Task<> WorkerLinks::ConnectAndServe(const WorkerId& worker, Link& link) {
  const std::optional<WorkerLease> lease =
      co_await Retry([&] { return leases_.Find(worker); }, Leases::kTerm);
  if (!lease) co_return;
  const std::unique_ptr<Stream> channel = co_await WithDeadline(
      10s, "connecting",
      Connect(Endpoint::Parse(lease->address()), {lease->token(), lease->certificate()}));
  co_await link.Serve(*channel);
}

Task<> WorkerLinks::AwaitEndOfLease(const WorkerId& worker) {
  do {
    co_await Sleep(2s);
  } while (co_await Retry([&] { return leases_.IsHeld(worker); }));
}

}  // namespace bulkhead
