#include "api/client/interpreter.h"

#include "base/async/offload.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

using guest::ContextRequest;

constexpr size_t kLargestCell = 1_MiB;
constexpr size_t kLargestReport = 16_MiB;
constexpr size_t kCopiesOfReport = 6;  // From its line to its place in a reply.
constexpr size_t kMostCellOutput = 4_MiB;
constexpr size_t kMostDisplayBytes = 32_MiB;
constexpr Duration kPatienceForInterrupt = 10s;

std::string LanguageNamed(std::string_view name) {
  if (name.empty()) return "python";
  if (EqualsIgnoringCase(name, "ts")) return "typescript";
  return EqualsIgnoringCase(name, "js") ? "javascript" : ToLower(name);
}

void CheckCell(const Cell& cell, const Config::Jobs& limits) {
  const auto has_nul = [](std::string_view text) { return text.find('\0') != text.npos; };
  if (!cell.language().empty() && !cell.context_id().empty())
    Fail(Code::kInvalidArgument, "give a language or a context, but not both");
  if (cell.ByteSizeLong() > kLargestCell)
    Fail(Code::kTooLarge, "a cell is at most 1 MiB; send data as a file");
  if (has_nul(cell.code())) Fail(Code::kInvalidArgument, "code cannot hold a NUL character");
  for (const auto& [name, value] : cell.env()) {
    if (name.empty() || name.find('=') != name.npos || has_nul(name) || has_nul(value))
      Fail(Code::kInvalidArgument, "invalid variable {}", Quote(name));
  }
  if (cell.timeout_ms() > limits.max_timeout_ms())
    Fail(Code::kInvalidArgument, "the timeout is over the limit of {} ms", limits.max_timeout_ms());
}

// As much as ends with a whole character. The rest waits in `held`.
std::string TakeText(std::string& held, std::string_view more) {
  held += more;
  const size_t whole = WholeCharacters(held).size();
  std::string text = ToValidUtf8(std::string_view(held).substr(0, whole));
  held.erase(0, whole);
  return text;
}

Task<> ReportOutput(std::string out, std::string err, const RunningCell::Listener& listen) {
  CellEvent event;
  event.set_stdout(out);
  if (!out.empty()) co_await listen(event);
  event.set_stderr(err);
  if (!err.empty()) co_await listen(event);
}

CellEvent ErrorEvent(const std::string& name, const std::string& value,
                     std::string_view where = {}) {
  CellEvent event;
  event.mutable_error()->set_name(name);
  event.mutable_error()->set_value(value);
  event.mutable_error()->set_traceback(
      Format("{}{}{}: {}", where, where.empty() ? "" : "\n", name, value));
  return event;
}

Task<> MakeRoomForCell(AnswerMemory& memory, size_t bytes) {
  // Not kExhausted, which would say that the cell has not run.
  if (co_await Failure(memory.Grow(bytes)))
    Fail(Code::kUnavailable, "the cell ran, but the api has no room for its output just now");
}

std::string HowItEnded(const guest::Exit& exit) {
  if (exit.out_of_memory()) return "ran out of memory";
  if (exit.signal() != 0) return Format("was ended by signal {}", exit.signal());
  return Format("exited with code {}", exit.code());
}

}  // namespace

Task<> RunningCell::Follow(const Listener& listen) {
  if (!co_await FollowUntil(Now() + timeout_, listen)) {
    agent_.stream().stream().CloseWrite();  // Which interrupts it.
    std::string where;
    bool lost = false;
    const Listener without_error = [&](CellEvent event) -> Task<> {
      if (!event.has_error()) co_return co_await listen(std::move(event));
      lost |= event.error().name() == "ContextLost";
      where = Trim(event.error().traceback());
    };
    const bool stopped = co_await FollowUntil(Now() + kPatienceForInterrupt, without_error);
    std::string_view sequel = "was interrupted; the context keeps its state";
    if (lost) sequel = "was interrupted, which ended the context's process";
    if (!stopped) sequel = "does not stop; wait for it, or restart the context";
    if (!started_) sequel = "never began, as the context was busy or starting";
    co_await listen(ErrorEvent(
        "TimedOut", Format("the cell had {:g} s, and {}", Seconds(timeout_), sequel), where));
  }
  co_await ReportOutput(ToValidUtf8(held_out_), ToValidUtf8(held_err_), listen);
}

// Whether the cell ended in time. Only the wait for the guest is ever cut short, not the listener.
Task<bool> RunningCell::FollowUntil(Time deadline, const Listener& listen) {
  while (Now() < deadline) {
    const auto next = co_await Within(deadline - Now(), agent_.Next());
    if (next && !*next) co_return true;
    if (next) co_await Relay(**next, listen);
  }
  co_return false;
}

Task<> RunningCell::Relay(const guest::Event& event, const Listener& listen) {
  co_await ReportOutput(TakeText(held_out_, event.stdout()), TakeText(held_err_, event.stderr()),
                        listen);
  if (event.has_exit()) {
    co_await listen(ErrorEvent("ContextLost", Format("the context's process {}; its state is lost",
                                                     HowItEnded(event.exit()))));
  }
  for (std::string_view rest = event.report(); !rest.empty(); co_await Yield()) {
    const auto [piece, after] = Cut(rest, '\n');
    const bool whole = piece.size() < rest.size();
    rest = after;
    held_report_ += piece;
    const size_t size = held_report_.size();
    if (size > kLargestReport) Fail(Code::kTooLarge, "a cell's result is over 16 MiB");
    co_await MakeRoomForCell(report_memory_, kCopiesOfReport * size);
    if (!whole) break;
    CellEvent report = co_await OffloadIfLarge(size, [line = std::exchange(held_report_, {})] {
      try {
        return FromJson<CellEvent>(line, UnknownFields::kKeep);
      } catch (const Error& error) {
        Fail(Code::kConflict, "the context is broken, so restart it: {}", error.what());
      }
    });
    started_ = true;
    if (report.kind_case() != CellEvent::KIND_NOT_SET) co_await listen(std::move(report));
    report_memory_.Release();
  }
}

Task<CellResult> RunningCell::Collect() {
  CellResult all;
  size_t display_bytes = 0;
  // Once a stream is cut, nothing is added to it, though a short text might fit.
  const auto append = [&](std::string& stream, size_t& room, std::string_view text) {
    const std::string_view fitting = WholeCharacters(text.substr(0, room));
    const bool cut = fitting.size() < text.size();
    if (cut) all.set_truncated(true);
    room = cut ? 0 : room - fitting.size();
    stream += fitting;
  };
  size_t out_room = kMostCellOutput;
  size_t err_room = kMostCellOutput;
  co_await Follow([&](CellEvent event) -> Task<> {
    append(*all.mutable_stdout(), out_room, event.stdout());
    append(*all.mutable_stderr(), err_room, event.stderr());
    if (event.has_count()) all.set_count(event.count());
    if (event.has_error()) *all.mutable_error() = event.error();
    const size_t bytes = all.stdout().size() + all.stderr().size() + all.text().size() +
                         all.error().ByteSizeLong() + std::min(display_bytes, kMostDisplayBytes);
    co_await MakeRoomForCell(result_memory_, 2 * (bytes + event.SpaceUsedLong()));
    if (!event.has_display()) co_return;
    const auto& formats = event.display().formats();
    if (event.display().main() && formats.contains("text/plain"))
      all.set_text(formats.at("text/plain"));
    display_bytes += event.SpaceUsedLong();
    if (display_bytes > kMostDisplayBytes) co_return all.set_truncated(true);
    all.add_displays()->Swap(event.mutable_display());
  });
  co_return all;
}

Task<std::shared_ptr<RunningCell>> Interpreter::Start(const Cell& cell) {
  const Config::Jobs& limits = system_.config.jobs();
  CheckCell(cell, limits);
  ContextRequest request;
  request.set_kind(ContextRequest::EXECUTE);
  request.mutable_context()->set_id(cell.context_id());
  request.mutable_context()->set_language(LanguageNamed(cell.language()));
  request.set_code(AsUnixText(cell.code()));
  *request.mutable_cell_env() = cell.env();
  AgentCall agent = co_await Ask(std::move(request));
  if (!co_await agent.NextWithTimeout()) Fail(Code::kConflict, "the sandbox's agent took no cell");
  const uint32_t timeout_ms = cell.timeout_ms() > 0
                                  ? cell.timeout_ms()
                                  : std::min(limits.default_timeout_ms(), limits.max_timeout_ms());
  co_return std::make_shared<RunningCell>(std::move(agent), timeout_ms * 1ms, account_);
}

Task<ContextList> Interpreter::List() {
  AgentCall agent = co_await Ask({});
  AnswerMemory memory(account_);
  ContextList list;
  for (size_t size = 0; const auto event = co_await agent.NextWithTimeout();) {
    size += event->ByteSizeLong() + 1_KiB;
    if (size > 1_MiB) Fail(Code::kTooLarge, "the list of contexts is over 1 MiB");
    co_await memory.Grow(size);
    *list.add_contexts() = event->context();
  }
  co_return list;
}

Task<Context> Interpreter::Create(const ContextSpec& spec) {
  if (spec.ByteSizeLong() > 4_KiB)
    Fail(Code::kInvalidArgument, "the language or folder is too long");
  ContextRequest request;
  request.set_kind(ContextRequest::CREATE);
  request.mutable_context()->set_id(RandomHex(8));
  request.mutable_context()->set_language(LanguageNamed(spec.language()));
  request.mutable_context()->set_cwd(spec.cwd());
  AgentCall agent = co_await Ask(std::move(request));
  co_return (co_await agent.Finish()).context();
}

Task<Context> Interpreter::Restart(std::string_view id) {
  return Change(ContextRequest::RESTART, id);
}

Task<Context> Interpreter::Interrupt(std::string_view id) {
  return Change(ContextRequest::INTERRUPT, id);
}

Task<Context> Interpreter::Remove(std::string_view id) {
  return Change(ContextRequest::REMOVE, id);
}

Task<Context> Interpreter::Change(ContextRequest::Kind kind, std::string_view id) {
  ContextRequest request;
  request.set_kind(kind);
  request.mutable_context()->set_id(ToValidUtf8(id));
  AgentCall agent = co_await Ask(std::move(request));
  co_return (co_await agent.Finish()).context();
}

Task<AgentCall> Interpreter::Ask(ContextRequest request) {
  guest::Request whole;
  *whole.mutable_context() = std::move(request);
  co_return co_await AgentCall::Start(co_await system_.sandboxes.ReachAgent(key_), whole, account_);
}

}  // namespace bulkhead
