#include "api/client/workspace.h"

#include "base/crypto.h"
#include "model/job_spec.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestInputPiece = 256_KiB;

}  // namespace

guest::Request SpawnRequest(const ProcessSpec& spec, const Config& config) {
  if (spec.command().empty()) Fail(Code::kInvalidArgument, R"(a process needs "command")");
  JobSpec as_job;  // The rules for arguments and variables are a job's.
  *as_job.mutable_command() = spec.command();
  *as_job.mutable_env() = spec.env();
  for (const std::string& text : {spec.cwd(), spec.user(), spec.tag()}) as_job.add_args(text);
  CheckSpec(as_job, config);
  guest::Request request;
  request.mutable_spawn()->set_id(RandomHex(6));
  *request.mutable_spawn()->mutable_spec() = spec;
  return request;
}

Task<ProcessList> CollectProcesses(AgentCall agent, AnswerMemory& memory) {
  ProcessList list;
  for (size_t size = 0; const auto event = co_await agent.NextWithTimeout();) {
    size += event->SpaceUsedLong();
    co_await memory.Grow(kCopiesOfAnswer * size);
    *list.add_processes() = event->process();
  }
  co_return list;
}

// Here and below, if sending fails then the agent's answer says why.
Task<ProcessInfo> SendInput(AgentCall agent, ByteSource input) {
  const auto send = [&](std::string_view bytes) -> Task<> {
    guest::Input piece;
    for (size_t at = 0; at < bytes.size(); at += kLargestInputPiece) {
      piece.set_stdin(std::string(bytes.substr(at, kLargestInputPiece)));
      co_await WithDeadline(10min, "input", agent.stream().Send(piece));
    }
  };
  for (std::string bytes; !(bytes = co_await input()).empty();) {
    if (co_await Failure(send(bytes))) break;
  }
  agent.stream().stream().CloseWrite();
  co_return (co_await agent.Finish()).process();
}

Task<FileInfo> SendContents(AgentCall agent, ByteSource contents) {
  for (guest::Input input; !input.has_start();) {
    input.mutable_file()->set_data(co_await contents());
    if (input.file().data().empty()) input.set_start(true);
    if (co_await Failure(WithDeadline(2min, "the upload", agent.stream().Send(input)))) break;
  }
  co_return co_await AwaitFileInfo(std::move(agent));
}

Task<FileInfo> AwaitFileInfo(AgentCall agent) {
  const FileList list = (co_await agent.Finish()).entries();
  co_return list.entries().empty() ? FileInfo() : list.entries(0);
}

Task<UsageList> ReadUsage(SandboxClient& sandboxes, const SandboxKey& key, MemoryAccount account) {
  const Sandbox sandbox = co_await sandboxes.Get(key);
  guest::Request request;
  request.set_usage(true);
  std::optional<WorkerAnswer> way;
  const auto error = co_await Failure(StoreResult(sandboxes.ReachAgent(key, Approach::kLook), way));
  if (error && error->code() == Code::kConflict) co_return UsageList();
  if (error) throw Error(*error);
  AgentCall agent = co_await AgentCall::Start(std::move(*way), request, account);
  AnswerMemory memory(std::move(account));
  const guest::Event answer = co_await agent.Gather(memory);
  UsageList own;  // A copy of a snapshot also remembers its source's.
  for (const Usage& usage : answer.usage().samples()) {
    if (usage.at().seconds() >= sandbox.created_at().seconds()) *own.add_samples() = usage;
  }
  co_return own;
}

}  // namespace bulkhead
