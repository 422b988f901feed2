#include "guest/processes/background.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "guest/files/actor.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kBacklogBytes = 2_MiB;

// What the kernel's defaults lack of `stty sane iutf8`. Without IUTF8, erasing takes back one byte
// of a character.
void SetLoginModes(const Fd& terminal) {
  termios modes{};
  Checked(tcgetattr(terminal.get(), &modes), "set up a terminal");
  modes.c_iflag |= BRKINT | IMAXBEL | IUTF8;
  Checked(tcsetattr(terminal.get(), TCSANOW, &modes), "set up a terminal");
}

}  // namespace

Background::Background(const Spawn& spawn) {
  const ProcessSpec& spec = spawn.spec();
  const User user = RequestedUser(spec.user());
  // Unless the template names a working folder, every user starts at home.
  const bool at_home = spec.cwd().empty() && defaults().folder == defaults().user.home;
  Command command{.argv = {spec.command().begin(), spec.command().end()},
                  .environment = UserEnvironment(user),
                  .folder = at_home && Exists(user.home) ? user.home : UserPath(spec.cwd(), user),
                  .account = user.account,
                  .control_group = group_.members()};
  if (!Exists(command.folder)) Fail(Code::kNotFound, "there is no folder {}", Quote(spec.cwd()));
  if (spec.has_pty()) command.environment["TERM"] = "xterm-256color";
  for (const auto& [name, value] : spec.env()) command.environment[name] = value;
  info_.set_cwd(ToValidUtf8(command.folder.native()));
  if (spec.has_pty()) {
    StartOnTerminal(std::move(command), spec.pty());
  } else {
    child_ = UserProcess::Start(std::move(command));
    if (spec.close_stdin()) child_->in.CloseWrite();
  }
  info_.set_id(spawn.id());
  info_.set_pid(child_->process.pid());
  *info_.mutable_command() = spec.command();
  *info_.mutable_env() = spawn.given_env();
  *info_.mutable_started_at() = ToTimestamp(WallNow());
  info_.set_user(ToValidUtf8(user.name));
  info_.set_tag(spec.tag());
  info_.set_on_terminal(spec.has_pty());
  info_.set_running(true);
  tasks_.Spawn(Discard(Failure(Pump(child_->out, out_))));  // A terminal ends with an error.
  tasks_.Spawn(Discard(Failure(Pump(child_->err, err_))));
  tasks_.Spawn(AwaitExit());
  if (spec.timeout_ms() > 0) tasks_.Spawn(KillAfter(spec.timeout_ms() * 1ms));
}

Task<> Background::KillAfter(Duration limit) {
  if (co_await Within(limit, child_->process.Wait())) co_return;
  info_.set_timed_out(true);
  child_->process.Kill(SIGKILL);
}

void Background::StartOnTerminal(Command command, const TerminalSize& size) {
  Fd master;
  Fd terminal;
  {
    const FilesAsUser as_user(*command.account);
    master = OpenFile("/dev/ptmx", O_RDWR | O_NOCTTY);
    Checked(unlockpt(master.get()), "unlock a terminal");
    terminal = Fd(Checked(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                          "open a terminal"));
  }
  SetLoginModes(terminal);
  const winsize window{static_cast<uint16_t>(size.rows() ? size.rows() : 24),
                       static_cast<uint16_t>(size.columns() ? size.columns() : 80)};
  ioctl(master.get(), TIOCSWINSZ, &window);
  command.fds = {{0, terminal.get()}, {1, terminal.get()}, {2, terminal.get()}};
  command.on_terminal = true;
  command.outlives_us = true;
  Fd keyboard = Duplicate(master);
  child_.reset(new UserProcess{Process(command), FdStream(std::move(keyboard)),
                               FdStream(std::move(master)),
                               FdStream(OpenFile("/dev/null", O_RDONLY))});
}

Task<> Background::Pump(FdStream& source, Backlog& backlog) {
  const auto lags = [&](uint64_t offset) { return offset + kBacklogBytes < backlog.end(); };
  const Defer closed([this] {
    --open_outputs_;
    changed_.Notify();
  });
  for (std::string bytes; !(bytes = co_await source.Read()).empty();) {
    Append(backlog, bytes);
    while (std::ranges::any_of(backlog.readers, lags)) co_await changed_.Wait();
  }
}

void Background::Append(Backlog& backlog, std::string_view bytes) {
  backlog.bytes += bytes;
  if (backlog.bytes.size() > 2 * kBacklogBytes) {
    uint64_t keep_from = backlog.end() - kBacklogBytes;
    for (const uint64_t reader : backlog.readers)
      keep_from = std::clamp(reader, backlog.start, keep_from);
    backlog.bytes.erase(0, keep_from - backlog.start);
    backlog.start = keep_from;
  }
  info_.set_stdout_bytes(static_cast<double>(out_.end()));
  info_.set_stderr_bytes(static_cast<double>(err_.end()));
  changed_.Notify();
}

Task<> Background::AwaitExit() {
  const ExitStatus status = co_await child_->process.Wait();
  // What it wrote last comes before its exit. A child that lives on may write without end.
  for (const auto& [source, backlog] : {std::pair{&child_->out, &out_}, {&child_->err, &err_}}) {
    try {
      for (int reads = 0; reads < 32; ++reads) Append(*backlog, source->ReadNow().value());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is no more for now.
    }
  }
  info_.set_running(false);
  *info_.mutable_ended_at() = ToTimestamp(WallNow());
  info_.set_exit_code(status.code);
  info_.set_signal(status.signal);
  changed_.Notify();
}

Task<> Background::AwaitOutput() {
  while (info_.running() && out_.end() == 0) co_await changed_.Wait();
}

bool Background::HasEnded(const ProcessRequest::Follow& for_follower) const {
  const bool may_linger =
      for_follower.until_closed() && !info_.on_terminal() && info_.signal() == 0;
  return !info_.running() && !(may_linger && open_outputs_ > 0);
}

Task<> Background::Follow(const ProcessRequest::Follow& from, MessageStream& host) {
  const auto join = [&](Backlog& backlog, uint64_t offset) {
    return backlog.readers.insert(
        backlog.readers.end(), from.from_now() ? backlog.end() : std::max(offset, backlog.start));
  };
  const auto out = join(out_, from.stdout_offset());
  const auto err = join(err_, from.stderr_offset());
  const Defer leave([&] {
    out_.readers.erase(out);
    err_.readers.erase(err);
    changed_.Notify();
  });
  if (from.announce()) {
    Event event;
    *event.mutable_process() = info_;
    co_await host.Send(event);
  }
  const uint64_t had_at_first = out_.end() + err_.end();
  const auto wants_more = [&] { return from.until_exit() || *out + *err < had_at_first; };
  while (wants_more()) {
    const bool is_out =
        *out < out_.end() && (*err >= err_.end() || out_.end() - *out > err_.end() - *err);
    const Backlog& backlog = is_out ? out_ : err_;
    uint64_t& offset = is_out ? *out : *err;
    if (offset >= backlog.end()) {
      if (HasEnded(from)) break;
      co_await changed_.Wait();
      continue;
    }
    Event event;
    event.set_offset(offset);
    std::string& piece = is_out ? *event.mutable_stdout() : *event.mutable_stderr();
    piece = backlog.bytes.substr(offset - backlog.start, 64_KiB);
    offset += piece.size();
    changed_.Notify();
    co_await host.Send(event);
  }
}

Task<> Background::Feed(const ProcessRequest::Feed& feed, MessageStream& host) {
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

void Background::Send(int signal, bool tree) {
  tree ? group_.Signal(signal) : child_->process.Kill(signal);
}

void Background::Resize(const TerminalSize& size) {
  if (!info_.on_terminal()) Fail(Code::kConflict, "the process has no terminal");
  const winsize window{static_cast<uint16_t>(size.rows()), static_cast<uint16_t>(size.columns())};
  Checked(ioctl(child_->out.fd(), TIOCSWINSZ, &window), "resize a terminal");
}

}  // namespace bulkhead::guest
