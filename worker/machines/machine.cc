#include "worker/machines/machine.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/io/fd_stream.h"
#include "base/log.h"
#include "base/text/text.h"
#include "worker/backends/backend.h"
#include "worker/machines/disk_guard.h"

namespace bulkhead {
namespace {

// The worker itself has a served disk open, so removing its name would free nothing.
void DiscardDisk(const Path& disk) {
  if (BytesOnDiskIfThere(disk) > 16_MiB) {
    std::thread([file = Fd(open(disk.c_str(), O_WRONLY | O_CLOEXEC))] {
      std::ignore = ftruncate(file.get(), 0);
    }).detach();
  }
  unlink(disk.c_str());
}

}  // namespace
Machine::Machine(TemporaryFolder folder, std::unique_ptr<Vm> vm)
    : folder_(std::move(folder)), vm_(std::move(vm)) {
  tasks_.Spawn(GuardDisk());
}

void Machine::Assign(Backend& backend, Admission::Reserved reservation) {
  backend_ = &backend;
  vmm_ = backend.identity().name;
  reservation_ = std::move(reservation);
}

Task<> Machine::GuardDisk() {
  for (;;) {
    while (paused_) co_await resumed_.Wait();
    co_await Sleep(250ms);
    const bool hold = !MayWriteOn(folder(), disk(), reservation_);
    if (std::exchange(held_for_disk_, hold) == hold) continue;
    if (hold)
      LogWarning("holds a VM that is over its share, until the disk has room",
                 {{"tenant", reservation_ ? reservation_->tenant().str() : ""}});
    if (co_await Failure(RunOrStop())) vm_->Kill();
    if (!hold) SetClockSoon();
  }
}

Task<> Machine::GrowDisk(uint32_t disk_mib) {
  const Admission::Reserved reservation = reservation_;
  const Resources before = reservation->size();
  reservation->Resize(Resources{.disk_mib = disk_mib}.Or(before));
  if (const auto error = co_await Failure(backend_->GrowDisk(*this, disk_mib))) {
    reservation->Resize(before);
    throw Error(*error);
  }
  guest::Request request;
  request.set_grow_disk(disk_mib * 1_MiB);
  co_await WithDeadline(5min, "growing the file system", Call(request));
}

// A vsock refuses connections until its guest has booted, and a guest can hang up on one.
Task<> Machine::CarryLink() {
  for (Duration pause = 2ms; !exit_status_; pause = std::min<Duration>(pause * 2, 100ms)) {
    const auto error = co_await Failure(UseChannel());
    const bool link_is_broken = error && error->code() == Code::kInvalidArgument;
    if (link_is_broken) {
      exit_status_ = co_await vm_->Wait();  // The link has told its streams.
    } else {
      exit_status_ = co_await Within(pause, vm_->Wait());
    }
  }
  link_.Close(exit_status_->ok() ? "the guest shut down"
                                 : "the VMM ended with " + exit_status_->ToString());
}

Task<> Machine::UseChannel() {
  FdStream channel(vm_->Connect(Channel::kControl));
  co_await link_.Serve(channel);
}

Task<> Machine::Resume() {
  paused_ = false;
  resumed_.Notify();
  co_await RunOrStop();
}

Task<> Machine::Pause() {
  paused_ = true;
  co_await RunOrStop();
}

Task<> Machine::Suspend() {
  if (!suspended_at_) suspended_at_ = Now();
  caught_up_ = false;
  if (co_await Failure(RunOrStop())) vm_->Kill();
}

Task<> Machine::EndSuspension() {
  if (!suspended_at_) co_return;
  time_suspended_ += Now() - *std::exchange(suspended_at_, std::nullopt);
  if (co_await Failure(RunOrStop())) vm_->Kill();
  SetClockSoon();
}

Task<> Machine::LetRunFor(Duration span) const {
  const auto clock = [this] { return suspended_at_.value_or(Now()) - time_suspended_; };
  for (const Time end = clock() + span; clock() < end;)
    co_await Sleep(std::max<Duration>(end - clock(), suspended_at_ ? 100ms : 0ms));
}

Task<> Machine::RunOrStop() {
  const auto turn = co_await switching_.Acquire();
  const bool run = !paused_ && !suspended_at_ && !held_for_disk_;
  if (std::exchange(running_, run) == run) co_return;
  if (!run) co_return co_await vm_->Pause();
  const bool dropped = co_await vm_->Resume() == Vm::Channels::kDropped;
  const bool started = std::exchange(started_, true);
  if (started && !dropped) co_return;
  carrier_.Cancel();
  carrier_.Spawn(CarryLink());
  if (dropped && egress_) egress_->ReopenChannelSoon();
}

Task<> Machine::Prepare() {
  guest::Request request;
  request.mutable_prepare()->set_entropy(RandomBytes(32));
  request.mutable_prepare()->set_unix_nanos(WallNow().time_since_epoch() / 1ns);
  co_await Call(request);
}

void Machine::SetClockSoon() {
  tasks_.Spawn([this]() -> Task<> {
    co_await Within(30s, Failure(Prepare()));
    caught_up_ = !suspended_at_;
  });
}

Task<> Machine::AttachEgress(egress::Attachment::Terms terms) {
  terms.open_channel = [this] { return vm_->Connect(Channel::kEgress); };
  terms.hang_up = [this] { vm_->HangUp(Channel::kEgress); };
  // A guest that has yet to see the last connection end could drop the next one's hello with it.
  terms.lease_end = [this, lease_end = std::move(terms.lease_end)] {
    return caught_up_ ? lease_end() : Time();
  };
  egress_ = std::make_unique<egress::Attachment>(std::move(terms));
  bool connected = false;
  const Defer undo([&] {
    if (!connected) egress_.reset();
  });
  co_await WithDeadline(10s, "reaching the gateway", egress_->Ready());
  co_await Resume();
  guest::Request request;
  request.mutable_connect()->set_ca_certificate(egress_->ca_certificate());
  co_await WithDeadline(30s, "connecting the guest", Call(request));
  connected = true;
}

Task<EgressReport> Machine::DetachEgress() {
  const std::unique_ptr<egress::Attachment> attachment = std::move(egress_);
  co_return attachment ? co_await attachment->Detach() : EgressReport();
}

void Machine::Kill(const std::string& reason) {
  egress_.reset();
  link_.Close(reason);
  vm_->Kill();
  // Whoever still reads from it may keep this object for long.
  DiscardDisk(disk());
  reservation_.reset();
}

Task<> Machine::Stop(std::string reason) {
  const Admission::Reserved reservation = reservation_;
  Kill(reason);
  co_await Within(5s, vm_->Wait());
}

Task<std::unique_ptr<MessageStream>> Machine::Open(const guest::Request& request) {
  auto stream = std::make_unique<MessageStream>(link_.Open(), 1_MiB);
  co_await stream->Send(request);
  co_return stream;
}

Task<> Machine::Call(const guest::Request& request) {
  const auto stream = co_await Open(request);
  const auto reply = co_await stream->Expect<guest::Event>();
  if (reply.has_failure()) Fail(Code::kInternal, "the agent says {}", Quote(reply.failure()));
}

}  // namespace bulkhead
