#include "guest/processes/run.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/bytes.h"
#include "guest/boot/kernel.h"
#include "guest/files/collect.h"
#include "guest/files/input_files.h"

namespace bulkhead::guest {
namespace {

// Each switch to the agent costs an emulator its caches, so output is left to gather for this long,
// and a short job ends before any is read.
constexpr Duration kLull = 25ms;

Fd OpenAs(const Account& account, const Path& path) {
  const FilesAsUser as_user(account);
  return Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

Event OutputEvent(Event::KindCase kind, std::string bytes) {
  Event event;
  *(kind == Event::kStdout ? event.mutable_stdout() : event.mutable_stderr()) = std::move(bytes);
  return event;
}

Exit ExitWith(int code, int signal = 0) {
  Exit exit;
  exit.set_code(code);
  exit.set_signal(signal);
  return exit;
}

}  // namespace

Task<> ProgramRun::Carry(Parked& parked) {
  const auto remove_script = [this] {
    if (run_.lasting() && !run_.script().empty()) RemoveTree(defaults().folder / run_.script());
  };
  std::vector<Path> input_files;
  try {
    input_files = co_await ReceiveFiles(parked.TakeBlankScript());
  } catch (const Error&) {
    remove_script();
    throw;
  }
  Event exited;
  program_ = co_await parked.Release(run_, input_files);
  *exited.mutable_exit() = co_await Execute();
  if (run_.rehearsal()) {
    std::ranges::for_each(input_files, RemoveTree);
    parked.EndRehearsal();
  }
  remove_script();
  co_await host_.Send(exited);
  if (!run_.collect().empty()) co_await SendCollectedFiles();
  if (!program_ || !program_->exit_noticed) co_return;
  // The exit has to reach the host before the kernel spends the CPU on freeing the process.
  co_await Sleep(5ms);
  program_->process.Kill(SIGKILL);
  co_await program_->process.Wait();
}

void ProgramRun::Kill() {
  killed_ = true;
  if (group_) group_->Signal(SIGKILL);
  if (program_) program_->process.KillGroup(SIGKILL);
}

Task<std::vector<Path>> ProgramRun::ReceiveFiles(std::unique_ptr<BlankScript> blank) {
  InputFiles files(run_, std::move(blank));
  for (Input input; (input = co_await host_.Expect<Input>()).has_file();) files.Take(input.file());
  co_return files.paths();
}

Task<Exit> ProgramRun::Execute() {
  std::optional<Error> refusal;
  if (!program_) {
    const User user = FindUser();
    Command command{.argv = {run_.argv().begin(), run_.argv().end()},
                    .environment = UserEnvironment(user),
                    .account = user.account};
    for (const auto& [name, value] : run_.env()) command.environment[name] = value;
    if (run_.lasting()) command.control_group = group_.emplace().members();
    try {
      program_ = UserProcess::Start(std::move(command));
    } catch (const Error& error) {
      refusal = error;
    }
  }
  if (refusal) {  // As a shell would put it.
    co_await host_.Send(OutputEvent(Event::kStderr, Format("{}\n", refusal->what())));
    co_return ExitWith(refusal->code() == Code::kNotFound ? 127 : 126);
  }
  if (killed_) Kill();
  co_return co_await Supervise();
}

Task<Exit> ProgramRun::Supervise() {
  std::array outputs = {Output{program_->out, Event::kStdout, run_.max_output_bytes()},
                        Output{program_->err, Event::kStderr, run_.max_output_bytes()}};
  TaskSet feeder;
  feeder.Spawn([this]() -> Task<> {
    co_await Failure(FeedInput());
    program_->in.CloseWrite();
  });
  std::optional<ExitStatus> status;
  const auto await_exit = [&]() -> Task<> {
    status = co_await program_->Wait();
    ended_.Set();
    for (Output& output : outputs) output.pipe.WakeReader();
  };
  co_await Within(kLull, await_exit());
  co_await All(await_exit(), Relay(outputs[0]), Relay(outputs[1]));

  Exit exit = ExitWith(status->code, status->signal);
  exit.set_out_of_memory(status->code == 128 + SIGKILL && !killed_ && KilledForMemory());
  co_return exit;
}

Task<> ProgramRun::FeedInput() {
  while (const std::optional<Input> input = co_await host_.Receive<Input>()) {
    co_await program_->in.Write(input->stdin());
  }
}

// Ends with the program, not with the pipe, which a process in the background may keep open.
Task<> ProgramRun::Relay(Output& output) {
  while (!program_->ended()) {
    co_await output.pipe.Readable();
    if (std::optional<std::string> bytes = output.pipe.ReadNow()) {
      if (bytes->empty()) co_return;
      const bool trickles = bytes->size() < 1_KiB;
      co_await Forward(output, std::move(*bytes));
      if (trickles) co_await Within(kLull, ended_.Wait());
    }
  }
  int left = 0;
  ioctl(output.pipe.fd(), FIONREAD, &left);
  while (left > 0) {
    std::string bytes = output.pipe.ReadNow().value_or("");
    if (bytes.empty()) break;
    left -= static_cast<int>(bytes.size());
    co_await Forward(output, std::move(bytes));
  }
}

Task<> ProgramRun::Forward(Output& output, std::string bytes) {
  bytes.resize(std::min<uint64_t>(bytes.size(), output.allowance));
  output.allowance -= bytes.size();
  // In a restored copy nobody listens any more, and the program goes on regardless.
  if (!bytes.empty()) co_await Failure(host_.Send(OutputEvent(output.kind, std::move(bytes))));
}

Task<> ProgramRun::SendCollectedFiles() {
  const Account account = FindUser().account;
  std::set<Path> matches;
  {
    const FilesAsUser as_user(account);
    matches = MatchFiles(defaults().folder, {run_.collect().begin(), run_.collect().end()});
  }
  for (const Path& path : matches) {
    Fd file = OpenAs(account, defaults().folder / path);
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    FdStream contents(std::move(file));
    Event event;
    event.mutable_file()->set_path(path);
    event.mutable_file()->set_executable(status.st_mode & S_IXUSR);
    do {
      co_await host_.Send(event);
      event.Clear();
      event.mutable_file()->set_data(co_await contents.Read());
    } while (!event.file().data().empty());
  }
}

}  // namespace bulkhead::guest
