#include "worker/programs/program_client.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"

namespace bulkhead {
namespace {

ProgramEnd EndOf(const guest::Event& event) {
  const ProcessInfo& info = event.process();
  ProgramEnd end{{info.exit_code() & 0xff, info.signal() & 0x7f}, info.timed_out()};
  if (event.has_cost()) end.cost = event.cost();
  return end;
}

Task<> SendStdin(const ByteSource& source, MessageStream& agent) {
  guest::Input input;
  for (std::string bytes; !(bytes = co_await source()).empty();) {
    input.set_stdin(std::move(bytes));
    co_await agent.Send(input);
  }
  agent.stream().CloseWrite();
}

}  // namespace

guest::Spawn ForegroundSpawn(const std::vector<std::string>& command) {
  guest::Spawn spawn;
  spawn.set_id(RandomHex(6));
  spawn.mutable_spec()->mutable_command()->Assign(command.begin(), command.end());
  spawn.mutable_spec()->set_close_stdin(true);
  spawn.mutable_follow()->set_until_exit(true);
  spawn.mutable_foreground();
  return spawn;
}

ByteSource SourceOf(std::string_view bytes) {
  return [bytes]() mutable -> Task<std::string> {
    const std::string_view piece = bytes.substr(0, 64_KiB);
    bytes.remove_prefix(piece.size());
    co_return std::string(piece);
  };
}

Task<ProgramEnd> ProgramClient::Run(Input input, Output output) {
  const bool bundled = spawn_.foreground().has_bundle();
  guest::Request request;
  guest::Spawn& spawn = *request.mutable_spawn() = spawn_;
  spawn.mutable_foreground()->set_unix_nanos(WallNow().time_since_epoch() / 1ns);
  // Input that has a request of its own must wait until there is a process to take it.
  spawn.mutable_follow()->set_announce(!bundled && !spawn.spec().close_stdin());
  stream_ = co_await machine_.Open(request);
  started_ = !bundled;

  TaskSet sender;  // A program need not read its input.
  if (bundled) sender.Spawn(Discard(Failure(SendBundle(input))));
  std::optional<Refusal> refusal;
  try {
    for (bool announces = spawn.follow().announce();
         const auto event = co_await NextEvent(*stream_);) {
      if (event->has_stdout() || event->has_stderr()) co_await output(*event);
      if (!event->has_process()) continue;
      if (!std::exchange(announces, false)) co_return EndOf(*event);
      sender.Spawn(Discard(Failure(Feed(input.bytes))));
    }
    Fail(Code::kUnavailable, "the agent did not report an exit");
  } catch (const Refusal& error) {
    if (error.claimed() == Code::kConflict) throw;
    refusal = error;
  }
  sender.Cancel();
  stream_.reset();
  guest::Event complaint;
  complaint.set_stderr(Format("{}\n", refusal->what()));
  co_await output(complaint);
  co_return ProgramEnd{{refusal->claimed() == Code::kNotFound ? 127 : 126}};
}

Task<> ProgramClient::SendBundle(Input input) {
  if (input.files) co_await input.files(*stream_);
  started_ = true;
  co_await SendStart(*stream_);
  if (!spawn_.spec().close_stdin()) co_await SendStdin(input.bytes, *stream_);
}

Task<> ProgramClient::Feed(ByteSource bytes) {
  guest::Request request;
  request.mutable_process()->set_id(spawn_.id());
  request.mutable_process()->mutable_feed()->set_close(true);
  const auto agent = co_await machine_.Open(request);
  co_await SendStdin(bytes, *agent);
  co_await NextEvent(*agent);
}

Task<std::optional<guest::FilePiece>> ProgramClient::NextFilePiece() {
  if (!stream_) co_return std::nullopt;
  std::optional<guest::Event> event = co_await NextEvent(*stream_);
  if (!event) co_return std::nullopt;
  co_return std::move(*event->mutable_file());
}

Task<> ProgramClient::Kill() {
  guest::Request request;
  request.mutable_process()->set_id(spawn_.id());
  request.mutable_process()->mutable_send()->set_signal(SIGKILL);
  request.mutable_process()->mutable_send()->set_tree(true);
  while (co_await Failure(machine_.Call(request))) co_await Sleep(20ms);
}

}  // namespace bulkhead
