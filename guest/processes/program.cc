#include "guest/processes/program.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "guest/egress/missed.h"
#include "guest/files/actor.h"
#include "guest/processes/login_path.h"

namespace bulkhead::guest {
namespace {

// Each switch to the agent costs an emulator its caches, so output is left to gather for this long,
// and a short job ends before any is read.
constexpr Duration kLull = 25ms;

Backlog BacklogFor(const Spawn& spawn) {
  const Foreground& terms = spawn.foreground();
  return {spawn.has_foreground() ? 0 : 2_MiB,
          terms.has_max_output_bytes() ? terms.max_output_bytes() : UINT64_MAX};
}

Command CommandFor(const ProcessSpec& spec, const User& user) {
  // Unless the template names a working folder, every user starts at home.
  const bool at_home =
      !spec.user().empty() && spec.cwd().empty() && defaults().folder == defaults().user.home;
  Command command{.argv = {spec.command().begin(), spec.command().end()},
                  .environment = UserEnvironment(user),
                  .folder = at_home && Exists(user.home) ? user.home : UserPath(spec.cwd(), user),
                  .account = user.account};
  if (!Exists(command.folder))
    Fail(Code::kNotFound, "there is no folder {}",
         Quote(spec.cwd().empty() ? command.folder.native() : spec.cwd()));
  if (spec.has_pty()) command.environment["TERM"] = "xterm-256color";
  for (const auto& [name, value] : spec.env()) command.environment[name] = value;
  KeepPathOf(command);
  return command;
}

// None at the end, which a terminal tells by an error.
Task<std::string> ReadOutput(FdStream& source) {
  try {
    co_return co_await source.Read();
  } catch (const Error&) {
    co_return std::string();
  }
}

Task<> DiscardOutput(Fd pipe) {
  FdStream source(std::move(pipe));
  while (!(co_await ReadOutput(source)).empty()) continue;
}

}  // namespace

Program::Program(const Spawn& spawn, std::unique_ptr<UserProcess> parked)
    : in_foreground_(spawn.has_foreground()),
      child_(std::move(parked)),
      out_(BacklogFor(spawn)),
      err_(BacklogFor(spawn)) {
  const ProcessSpec& spec = spawn.spec();
  if (!child_) {
    const User user = RequestedUser(spec.user());
    Command command = CommandFor(spec, user);
    info_.set_user(ToValidUtf8(user.name));
    info_.set_cwd(ToValidUtf8(command.folder.native()));
    child_ = spec.has_pty() ? UserProcess::StartOnTerminal(std::move(command), spec.pty())
                            : UserProcess::Start(std::move(command));
  }
  if (spec.close_stdin() && !spec.has_pty()) child_->in.CloseWrite();

  info_.set_id(spawn.id());
  info_.set_pid(child_->process.pid());
  info_.set_on_terminal(spec.has_pty());
  info_.set_running(true);
  if (!in_foreground_) {  // Only a listing has use for these.
    *info_.mutable_command() = spec.command();
    *info_.mutable_env() = spawn.given_env();
    *info_.mutable_started_at() = ToTimestamp(WallNow());
    info_.set_tag(spec.tag());
  }

  tasks_.Spawn(Pump(child_->out, out_));
  tasks_.Spawn(Pump(child_->err, err_));
  tasks_.Spawn(WatchForExit());
  if (spec.timeout_ms() > 0) tasks_.Spawn(KeepDeadline(spec.timeout_ms() * 1ms));
}

Event Program::Describe() const {
  Event event;
  *event.mutable_process() = info_;
  if (cost_) *event.mutable_cost() = *cost_;
  return event;
}

// In steps, because under some VMMs the guest's clock goes on while the VM stands still. However
// long that lasts, it then costs the process no more than one step.
Task<> Program::KeepDeadline(Duration left) {
  for (constexpr Duration kStep = 1s; left > 0ns; left -= kStep) {
    co_await Sleep(std::min(left, kStep));
    if (!info_.running()) co_return;
  }
  info_.set_timed_out(true);
  Send(SIGKILL, /*tree=*/in_foreground_);
}

Task<> Program::Pump(FdStream& source, Backlog& backlog) {
  const Defer closed([this] {
    --open_outputs_;
    changed_.Notify();
  });
  for (bool trickles = true;;) {
    if (in_foreground_ && trickles) co_await Sleep(kLull);
    const std::string bytes = co_await ReadOutput(source);
    if (bytes.empty()) co_return;
    trickles = bytes.size() < 1_KiB;
    backlog.DropOldest();
    Append(backlog, bytes);
    while (backlog.has_laggard()) co_await changed_.Wait();
  }
}

// A child that lives on may write without end, so this takes no more than the largest pipe holds.
void Program::TakeLastOutput(FdStream& source, Backlog& backlog) {
  try {
    for (int reads = 0; reads < 32; ++reads) {
      const std::string bytes = source.ReadNow().value_or("");
      Append(backlog, bytes);
      // A pipe gives all that it has at once, and a terminal a line's worth.
      if (bytes.size() < (info_.on_terminal() ? 1 : 32_KiB)) return;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that is how a terminal ends.
  }
}

void Program::Append(Backlog& backlog, std::string_view bytes) {
  backlog.Append(bytes);
  info_.set_stdout_bytes(static_cast<double>(out_.end()));
  info_.set_stderr_bytes(static_cast<double>(err_.end()));
  changed_.Notify();
}

Task<> Program::WatchForExit() {
  const ExitStatus status = co_await child_->Wait();
  TakeLastOutput(child_->out, out_);
  TakeLastOutput(child_->err, err_);
  info_.set_running(false);
  info_.set_exit_code(status.code);
  info_.set_signal(status.signal);
  changed_.Notify();
  if (in_foreground_) {
    cost_ = child_->Measure();
    cost_->set_out_of_memory(status.code == 128 + SIGKILL && child_->group->RanOutOfMemory());
    cost_->set_missed_network(status.code != 0 && NetworkWasMissed());
  } else {
    *info_.mutable_ended_at() = ToTimestamp(WallNow());
  }
}

Task<> Program::AwaitOutput() {
  while (info_.running() && out_.end() == 0) co_await changed_.Wait();
}

Task<> Program::AwaitEnd() {
  while (info_.running()) co_await changed_.Wait();
}

Task<> Program::Drain() const {
  return All(DiscardOutput(Fd(fcntl(child_->out.fd(), F_DUPFD_CLOEXEC, 0))),
             DiscardOutput(Fd(fcntl(child_->err.fd(), F_DUPFD_CLOEXEC, 0))));
}

bool Program::HasEnded(const ProcessRequest::Follow& for_follower) const {
  const bool may_linger =
      for_follower.until_closed() && !info_.on_terminal() && info_.signal() == 0;
  return !info_.running() && !(may_linger && open_outputs_ > 0);
}

Task<> Program::Follow(const ProcessRequest::Follow& from, MessageStream& host) {
  const auto out = out_.Join(from.from_now() ? out_.end() : from.stdout_offset());
  const auto err = err_.Join(from.from_now() ? err_.end() : from.stderr_offset());
  const Defer leave([&] {
    out_.Leave(out);
    err_.Leave(err);
    changed_.Notify();
  });
  if (from.announce()) co_await host.Send(Describe());

  // The ends are fixed when it has ended, or what it left running could keep a follower for ever.
  uint64_t out_end = 0;
  uint64_t err_end = 0;
  for (bool ends_are_fixed = false;;) {
    if (!ends_are_fixed) {
      out_end = std::max(*out, out_.end());
      err_end = std::max(*err, err_.end());
      ends_are_fixed = !from.until_exit() || HasEnded(from);
    }
    if (*out == out_end && *err == err_end) {
      if (ends_are_fixed) co_return;
      co_await changed_.Wait();
      continue;
    }
    Event event;
    if (out_end - *out >= err_end - *err) {
      event.set_offset(*out);
      event.set_stdout(out_.Read(out, std::min<uint64_t>(out_end - *out, 64_KiB)));
    } else {
      event.set_offset(*err);
      event.set_stderr(err_.Read(err, std::min<uint64_t>(err_end - *err, 64_KiB)));
    }
    changed_.Notify();
    co_await host.Send(event);
  }
}

Task<> Program::Feed(const ProcessRequest::Feed& feed, MessageStream& host) {
  const auto turn = co_await feeding_.Acquire();
  const auto had = static_cast<uint64_t>(info_.stdin_bytes());
  if (feed.offset() > had) {
    Fail(Code::kConflict, "the process has had only {} bytes of input; send from there", had);
  }
  uint64_t repeated = feed.has_offset() ? had - feed.offset() : 0;
  while (const std::optional<Input> input = co_await host.Receive<Input>()) {
    std::string_view bytes = input->stdin();
    const size_t skipped = std::min<uint64_t>(repeated, bytes.size());
    bytes.remove_prefix(skipped);
    repeated -= skipped;
    info_.set_stdin_bytes(info_.stdin_bytes() + static_cast<double>(bytes.size()));
    if (co_await Failure(child_->in.Write(bytes)))
      Fail(Code::kConflict, "the process's input is closed");
  }
  if (feed.close() && info_.on_terminal()) co_await child_->in.Write("\x04");
  if (feed.close() && !info_.on_terminal()) child_->in.CloseWrite();
}

void Program::Send(int signal, bool tree) {
  tree ? child_->group->Signal(signal) : child_->process.Kill(signal);
}

void Program::Resize(const TerminalSize& size) {
  if (!info_.on_terminal()) Fail(Code::kConflict, "the process has no terminal");
  const winsize window{static_cast<uint16_t>(size.rows()), static_cast<uint16_t>(size.columns())};
  Checked(ioctl(child_->out.fd(), TIOCSWINSZ, &window), "resize a terminal");
}

}  // namespace bulkhead::guest
