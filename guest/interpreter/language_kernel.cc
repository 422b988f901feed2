#include "guest/interpreter/language_kernel.h"

#include <array>
#include <csignal>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/text/text.h"

namespace bulkhead {
std::string_view BashKernelScript();
std::string_view ChartDataScript();
std::string_view JavaKernelSource();
std::string_view JavaScriptKernelScript();
std::string_view PythonKernelScript();
std::string_view RKernelScript();
std::string_view RichFormatsScript();
std::string_view SavedImagesScript();
}  // namespace bulkhead

namespace bulkhead::guest {
namespace {

// An interpreter misses a signal that comes just as it enters a system call, so it is repeated.
constexpr Duration kBetweenInterrupts = 3s;
constexpr size_t kMostOutputKept = 64_KiB;

void Keep(std::string_view bytes, std::string& kept) {
  kept += bytes;
  if (kept.size() > kMostOutputKept)
    kept.replace(0, kept.size() - kMostOutputKept, "[earlier output was dropped]\n");
}

// Puts the language's scripts where the user can read them, and says how to run them.
std::vector<std::string> InstallKernel(std::string_view language) {
  const auto install = [](const char* name, std::string_view text) -> std::string {
    const Path file = Path("/run/bulkhead/interpreter") / name;
    MakeFolder(file.parent_path(), 0755);
    if (!Exists(file)) WriteFile(file, text, 0644);
    return file;
  };
  if (language == "bash")
    return {"bash", "--noediting", "--rcfile", install("bash_kernel.sh", BashKernelScript()), "-i"};
  if (language == "javascript" || language == "typescript")  // The internal is Node's parser.
    return {"node", "--expose-internals", install("javascript_kernel.js", JavaScriptKernelScript()),
            std::string(language)};
  if (language == "r") return {"Rscript", install("r_kernel.R", RKernelScript())};
  if (language == "java")  // The flags have it start sooner, and in less memory.
    return {"java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:MaxRAMPercentage=50",
            install("JavaKernel.java", JavaKernelSource())};
  install("saved_images.py", SavedImagesScript());
  install("chart_data.py", ChartDataScript());
  install("rich_formats.py", RichFormatsScript());
  return {"python3", install("python_kernel.py", PythonKernelScript())};
}

// Programs for E2B, whose contexts are all root's, may choose a folder that only root can enter.
User UserFor(const Path& folder) { return FindUser(IsWithin(folder, "/root") ? "root" : ""); }

}  // namespace

std::span<const std::string_view> Languages() {
  static constexpr std::array<std::string_view, 6> kNames = {"python",     "javascript", "bash",
                                                             "typescript", "r",          "java"};
  return kNames;
}

LanguageKernel::LanguageKernel(std::string_view language, const Path& folder, Environment variables,
                               const std::vector<std::string>& preload)
    : language_(language),
      user_(UserFor(folder)),
      variables_(std::move(variables)),
      out_(PipeOf(user_.account)),
      err_(PipeOf(user_.account)),
      reports_(PipeOf(user_.account)) {
  Pipe orders = PipeOf(user_.account);
  Command command{.argv = InstallKernel(language),
                  .environment = variables_,
                  .folder = folder,
                  .fds = {{1, out_.writer.get()},
                          {2, err_.writer.get()},
                          {3, orders.reader.get()},
                          {4, reports_.writer.get()}},
                  .account = user_.account,
                  .control_group = group_->members(),
                  .outlives_us = true};
  command.argv.insert(command.argv.end(), preload.begin(), preload.end());
  command.environment.merge(UserEnvironment(user_));
  try {
    process_.emplace(command);
  } catch (const Error& error) {
    const bool is_rare = language == "r" || language == "java";
    Fail(Code::kConflict, "cannot start a context for {} in {}: {}{}", language,
         Quote(folder.native()), error.what(),
         is_rare ? "; the template code-interpreter-v1 has that language" : "");
  }
  orders_.emplace(std::move(orders.writer));
  tasks_.Spawn(Attend());
}

Task<> LanguageKernel::AwaitReady() {
  while (state_ == State::kStarting) co_await changed_.Wait();
  if (ended()) {
    const std::string_view words = Trim(last_words_);
    Fail(Code::kConflict, "cannot start a context for {}: {}", language_,
         words.empty() ? "its process ended" : words.substr(words.rfind('\n') + 1));
  }
}

Task<> LanguageKernel::Run(const ContextRequest& cell, MessageStream& host) {
  if (ended()) Fail(Code::kConflict, "the context ended as the cell began; send it again");
  host_ = &host;
  const Defer leave([&] { host_ = nullptr; });
  interrupt_wanted_ = false;
  Enter(State::kOrdered);
  co_await Failure(orders_->Write(OrdersFor(cell)));  // If it has ended, Attend says so.
  while (state_ != State::kReady && !ended()) {
    if (interrupt_wanted_ && state_ == State::kRunning) {
      process_->KillGroup(SIGINT);
      co_await Within(kBetweenInterrupts, changed_);
    } else {
      co_await changed_.Wait();
    }
  }
}

void LanguageKernel::Interrupt() {
  interrupt_wanted_ = true;
  changed_.Notify();
}

void LanguageKernel::Kill() noexcept {
  try {
    group_->Signal(SIGKILL);
  } catch (const std::exception&) {  // Root in the guest can take the group away.
    process_->KillGroup(SIGKILL);
  }
}

// A process that was in a snapshot learns here what sandbox it is now in.
std::string LanguageKernel::OrdersFor(const ContextRequest& cell) {
  std::string orders;
  const auto order = [&](std::string_view verb, std::string_view rest) {
    orders += Format("{} {}{}", verb, rest, '\0');
  };
  for (const auto& [name, value] : cell.env()) {
    if (variables_.contains(name) && variables_[name] == value) continue;
    variables_[name] = value;
    order("set", Format("{}={}", name, value));
    if (name == "BULKHEAD_SANDBOX_ID") order("reseed", "");
  }
  for (const auto& [name, value] : cell.cell_env()) order("once", Format("{}={}", name, value));
  order("run", cell.code());
  return orders;
}

// Each round looks in this order, so that what the process wrote before a report or its end is
// sent before that.
Task<> LanguageKernel::Attend() {
  for (;; co_await Yield()) {
    const bool exited = process_->exited();
    std::string report = reports_.reader.ReadNow().value_or("");
    const bool printed = co_await ForwardOutput();
    if (!report.empty()) {
      const bool ready = report.ends_with('\0');
      if (ready) report.pop_back();
      if (state_ == State::kOrdered) Enter(State::kRunning);
      Event event;
      event.set_report(std::move(report));
      co_await Forward(event);
      if (ready) Enter(State::kReady);
    } else if (exited) {
      break;
    } else if (!printed) {
      co_await Race(out_.Readable(), err_.Readable(), reports_.Readable(), process_->Wait());
    }
  }
  const ExitStatus status = co_await process_->Wait();
  Event event;
  event.mutable_exit()->set_code(status.code);
  event.mutable_exit()->set_signal(status.signal);
  event.mutable_exit()->set_out_of_memory(status.signal == SIGKILL && group_->RanOutOfMemory());
  co_await Forward(event);
  Enter(State::kEnded);
}

// One read empties a pipe. Says whether there was anything.
Task<bool> LanguageKernel::ForwardOutput() {
  Event event;
  if (auto bytes = out_.reader.ReadNow()) {
    event.set_stdout(std::move(*bytes));
    co_await Forward(event);
  }
  if (auto bytes = err_.reader.ReadNow()) {
    if (state_ == State::kStarting && last_words_.size() < 64_KiB) last_words_ += *bytes;
    event.set_stderr(std::move(*bytes));
    co_await Forward(event);
  }
  co_return event.kind_case() != Event::KIND_NOT_SET;
}

Task<> LanguageKernel::Forward(const Event& event) {
  if (state_ == State::kReady) {
    Keep(event.stdout(), kept_out_);
    Keep(event.stderr(), kept_err_);
  }
  if (state_ != State::kOrdered && state_ != State::kRunning) co_return;
  Event earlier;
  earlier.set_stdout(std::exchange(kept_out_, {}));
  if (host_ && !earlier.stdout().empty()) co_await Failure(host_->Send(earlier));
  earlier.set_stderr(std::exchange(kept_err_, {}));
  if (host_ && !earlier.stderr().empty()) co_await Failure(host_->Send(earlier));
  if (host_) co_await Failure(host_->Send(event));
}

void LanguageKernel::Enter(State state) {
  state_ = state;
  changed_.Notify();
}

}  // namespace bulkhead::guest
