#include "guest/processes/user_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "guest/platform/platform.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {
namespace {

Command AsMemberOf(const ControlGroup& group, Command command) {
  command.control_group = group.members();
  command.outlives_us = true;  // Nothing does, and a death signal would show in the process.
  return command;
}

// What the kernel's defaults lack of `stty sane iutf8`. Without IUTF8, erasing takes back one byte
// of a character.
void SetLoginModes(const Fd& terminal) {
  termios modes{};
  Checked(tcgetattr(terminal.get(), &modes), "set up a terminal");
  modes.c_iflag |= BRKINT | IMAXBEL | IUTF8;
  Checked(tcsetattr(terminal.get(), TCSANOW, &modes), "set up a terminal");
}

}  // namespace

UserProcess::UserProcess(Command command, Fd input, Fd output, Fd errors)
    : group(platform().NewControlGroup()),
      process(AsMemberOf(*group, std::move(command))),
      in(std::move(input)),
      out(std::move(output)),
      err(std::move(errors)) {}

std::unique_ptr<UserProcess> UserProcess::Start(Command command) {
  if (!command.account) command.account = FindUser().account;
  if (command.folder.empty()) command.folder = defaults().folder;
  Pipe in = PipeOf(*command.account);
  Pipe out = PipeOf(*command.account);
  Pipe err = PipeOf(*command.account);
  command.fds.insert({{0, in.reader.get()}, {1, out.writer.get()}, {2, err.writer.get()}});
  return std::unique_ptr<UserProcess>(new UserProcess(
      std::move(command), std::move(in.writer), std::move(out.reader), std::move(err.reader)));
}

std::unique_ptr<UserProcess> UserProcess::StartOnTerminal(Command command,
                                                          const TerminalSize& size) {
  Fd master;
  Fd terminal;
  {
    const FilesAsUser as_user(*command.account);
    master = OpenFile("/dev/ptmx", O_RDWR | O_NOCTTY);
    Checked(unlockpt(master.get()), "unlock a terminal");
    unsigned number = 0;
    Checked(ioctl(master.get(), TIOCGPTN, &number), "open a terminal");
    terminal = OpenFile(Format("/dev/pts/{}", number), O_RDWR | O_NOCTTY);
  }
  SetLoginModes(terminal);
  const winsize window{static_cast<uint16_t>(size.rows() ? size.rows() : 24),
                       static_cast<uint16_t>(size.columns() ? size.columns() : 80)};
  ioctl(master.get(), TIOCSWINSZ, &window);
  command.fds = {{0, terminal.get()}, {1, terminal.get()}, {2, terminal.get()}};
  command.on_terminal = true;
  Fd keyboard = Duplicate(master);
  return std::unique_ptr<UserProcess>(new UserProcess(
      std::move(command), std::move(keyboard), std::move(master), OpenFile("/dev/null", O_RDONLY)));
}

Task<ExitStatus> UserProcess::Wait() {
  if (exit_notices && !exit_notice_ && !process.exited())
    co_await Race(process.Wait(), StoreResult(exit_notices->Read(), exit_notice_));
  co_return exit_notice_ ? ExitStatus() : co_await process.Wait();
}

Task<> UserProcess::Reap() {
  if (!exit_notice_) co_return;
  // The exit has to reach the host before the kernel spends the CPU on freeing the process.
  co_await Sleep(5ms);
  process.Kill(SIGKILL);
  co_await process.Wait();
}

void UserProcess::RestartMeter() {
  cpu_before_ = group->CpuTime();
  peak_before_ = group->PeakMemory();
  cached_before_ = group->CachedFiles();
}

// The kernel's peak includes the files that it cached, which a program does not need room for.
// Taking those off may take too much, if they came after the peak, so the largest process is the
// floor. Neither is worth finding out for a program that has hardly grown.
Cost UserProcess::Measure() const {
  uint64_t peak = group->PeakMemory();
  const bool has_grown = peak == 0 || peak > peak_before_ + 16_MiB;
  peak -= std::min(peak, has_grown ? group->CachedFiles() : cached_before_);
  Cost cost;
  cost.set_cpu_micros((group->CpuTime() - cpu_before_) / 1us);
  cost.set_peak_memory_bytes(has_grown ? std::max(peak, PeakResident()) : peak);
  return cost;
}

uint64_t UserProcess::PeakResident() const {
  if (process.exited()) return process.peak_resident_bytes();
  return NumberAfter("", exit_notice_.value_or("")) * 1_KiB;
}

}  // namespace bulkhead::guest
