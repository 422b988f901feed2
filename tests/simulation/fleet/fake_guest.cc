#include "tests/simulation/fleet/fake_guest.h"

#include <sys/stat.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/io/socket.h"
#include "base/text/text.h"

namespace bulkhead::simulation {

FakeGuest::FakeGuest(Ledger& ledger, Ledger::Vm vm, std::string diary)
    : ledger_(ledger), vm_(std::move(vm)), diary_(std::move(diary)) {
  ledger_.Add(vm_);
  requests_.Spawn(AcceptRequests());
}

FakeGuest::~FakeGuest() { ledger_.Remove(vm_); }

void FakeGuest::SetRunning(bool running) {
  vm_.running = running;
  ledger_.Check(vm_);
  switched_.Notify();
}

void FakeGuest::Resize(const Resources& size) {
  SetSize(vm_.size, size);
  ledger_.Check(vm_);
}

Fd FakeGuest::Connect() {
  auto [host, guest] = SocketPair();
  carrier_.Cancel();
  carrier_.Spawn(Discard(Failure(Serve(std::move(guest)))));
  return std::move(host);
}

Task<> FakeGuest::Serve(Fd channel) {
  FdStream stream(std::move(channel));
  co_await link_.Serve(stream);
}

Task<> FakeGuest::AcceptRequests() {
  for (;;) requests_.Spawn(Discard(Failure(Answer(co_await link_.Accept()))));
}

Task<> FakeGuest::Answer(std::unique_ptr<Stream> stream) {
  MessageStream host(std::move(stream), 1_MiB);
  const auto request = co_await host.Expect<guest::Request>();
  co_await RunFor(100us);
  if (request.has_spawn()) co_await Run(request.spawn(), host);
  if (request.process().has_send()) killed_[request.process().id()].Set();
  if (request.has_save_volume()) co_await SendWrites(host);
  if (request.has_connect()) vm_.networked = true;
  co_await host.Send(guest::Event());
  host.stream().CloseWrite();
}

Task<> FakeGuest::Run(const guest::Spawn& spawn, MessageStream& host) {
  while (spawn.foreground().has_bundle() && !(co_await host.Expect<guest::Input>()).start()) {
  }
  co_await RunFor(100us);
  const ProcessSpec& spec = spawn.spec();
  const std::string& name = spec.command(1);
  if (spec.env().contains("BULKHEAD_SANDBOX_ID"))
    vm_.sandbox = spec.env().at("BULKHEAD_SANDBOX_ID");
  ledger_.NoteStart(vm_, name);
  diary_ += name + ' ';
  const bool killed =
      co_await Race(RunFor(std::stoi(spec.command(2)) * 1ms), killed_[spawn.id()].Wait()) == 1;
  vm_.programs.extract(name);

  guest::Event event;
  event.set_stdout(diary_ + '\n' + std::string(std::stoi(spec.command(3)), '.'));
  if (!killed) co_await host.Send(event);
  event.mutable_process()->set_exit_code(killed ? 128 + SIGKILL : 0);
  event.mutable_process()->set_signal(killed ? SIGKILL : 0);
  co_await host.Send(event);
}

Task<> FakeGuest::SendWrites(MessageStream& host) {
  const std::string name(Trim(diary_));
  guest::Event event;
  event.mutable_volume_change()->set_path(Format("{}.{}", name, RandomHex(4)));
  event.mutable_volume_change()->set_mode(S_IFREG | 0644);
  event.mutable_volume_change()->set_size(name.size());
  co_await host.Send(event);
  co_await RunFor(20ms);
  event.mutable_file()->set_data(name);
  co_await host.Send(event);
  event.set_all_sent(true);
  co_await host.Send(event);
}

// Time in which the VM is stopped does not count.
Task<> FakeGuest::RunFor(Duration span) {
  for (;;) {
    while (!vm_.running) co_await switched_.Wait();
    if (span <= 0s) co_return;
    const Stopwatch ran;
    co_await Within(span, switched_);
    span -= ran.Elapsed();
  }
}

}  // namespace bulkhead::simulation
