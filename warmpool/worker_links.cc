#include "warmpool/worker_links.h"

#include "base/bytes.h"
#include "base/link/handshake.h"

namespace bulkhead {
namespace {

Task<WorkerAnswer> ExchangeOn(Link& link, const WorkerRequest& request) {
  auto stream = std::make_unique<MessageStream>(link.Open(), 1_MiB);
  co_await stream->Send(request);
  auto reply = co_await stream->Expect<WorkerReply>();
  co_return WorkerAnswer{std::move(reply), std::move(stream)};
}

}  // namespace

Task<WorkerAnswer> WorkerLinks::Send(WorkerId worker, WorkerRequest request) {
  const std::shared_ptr<Connection> connection = Open(worker, Lane::kSandboxes);
  WorkerAnswer answer = co_await ExchangeOn(connection->link, request);
  const ErrorDetail& error = answer.reply.error();
  if (answer.reply.has_error()) throw Error(CodeFromName(error.code()), error.message());
  co_return answer;
}

Task<WorkerReply> WorkerLinks::Poll(WorkerId worker, WorkerRequest request) {
  const std::shared_ptr<Connection> connection = Open(worker, Lane::kPolls);
  if (auto answer = co_await Within(kWorkerPollTime + 2s, ExchangeOn(connection->link, request))) {
    connection->silent_since.reset();
    co_return std::move(answer->reply);
  }
  // TCP takes many minutes to notice a connection that a firewall has forgotten.
  connection->silent_since = connection->silent_since.value_or(Now());
  if (Now() - *connection->silent_since > 5s) connection->given_up.Set();
  Fail(Code::kTimedOut, "the worker {} does not answer", worker.name());
}

std::shared_ptr<WorkerLinks::Connection> WorkerLinks::Open(const WorkerId& worker, Lane lane) {
  std::shared_ptr<Connection>& connection = connections_[{worker.instance(), lane}];
  if (!connection) tasks_.Spawn(Carry(worker, lane, connection = std::make_shared<Connection>()));
  return connection;
}

Task<> WorkerLinks::Carry(WorkerId worker, Lane lane, std::shared_ptr<Connection> connection) {
  const auto error =
      co_await Failure(Race(ConnectAndServe(worker, connection->link),
                            AwaitEndOfLease(worker, lane), connection->given_up.Wait()));
  connections_.erase({worker.instance(), lane});
  connection->link.Close(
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

// Polls have deadlines, so for their link this only tidies up.
Task<> WorkerLinks::AwaitEndOfLease(const WorkerId& worker, Lane lane) {
  do {
    co_await Sleep(lane == Lane::kPolls ? 60s : 2s);
  } while (co_await Retry([&] { return leases_.IsHeld(worker); }));
}

}  // namespace bulkhead
