#include "api/client/agent_call.h"
#include "api/client/workspace.h"
#include "api/mcp/tools.h"
#include "api/mcp/transcript.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead::mcp {
namespace {

constexpr size_t kFilePart = 24'000;  // A multiple of three, so that parts in base64 can be joined.

Task<AgentCall> AskAboutFile(ToolCall& call, SandboxKey key, guest::FileRequest::Kind kind,
                             std::string path) {
  if (path.empty() || path.size() > 4_KiB)
    Fail(Code::kInvalidArgument, R"("path" must have from 1 to 4,096 bytes)");
  guest::Request request;
  request.mutable_file()->set_kind(kind);
  request.mutable_file()->set_path(path);
  request.mutable_file()->set_offset(call.arguments.offset());
  WorkerAnswer way = co_await call.system.sandboxes.ReachAgent(key, ApproachOf(call.caller));
  co_return co_await AgentCall::Start(std::move(way), request, call.account);
}

std::string ListingOf(const FileList& list) {
  Excerpt listing(kFilePart);
  for (const FileInfo& entry : list.entries()) {
    const std::string name = Path(entry.path()).filename();
    if (entry.type() == FileInfo::DIRECTORY) {
      listing.Append(name + "/\n");
    } else if (entry.type() == FileInfo::SYMLINK) {
      listing.Append(Format("{} -> {}\n", name, entry.target()));
    } else {
      listing.Append(Format("{} ({:.0f} bytes)\n", name, entry.size()));
    }
  }
  return list.entries().empty() ? "(empty folder)" : listing.Text();
}

// Reads on until there is more than `wanted`. Says whether there was.
Task<bool> ReadBeyond(size_t wanted, AgentCall& agent, std::string& bytes) {
  while (bytes.size() <= wanted) {
    const auto event = co_await agent.NextWithTimeout();
    if (!event) co_return false;
    bytes += event->file().data();
  }
  co_return true;
}

Task<ToolResult> ReadPart(AgentCall agent, ToolCall& call) {
  const Arguments& arguments = call.arguments;
  const bool as_text = arguments.encoding() != "base64";
  std::string bytes;
  const bool goes_on = co_await ReadBeyond(kFilePart, agent, bytes);
  if (const std::string type(ImageTypeOf(bytes)); as_text && !type.empty()) {
    if (goes_on) co_await call.result_memory.Grow(kCopiesOfImage * kLargestImage);
    if (goes_on && co_await ReadBeyond(kLargestImage, agent, bytes))
      Fail(Code::kTooLarge, "the picture is over 3 MiB; scale it down with run_code");
    co_return ToolResult{.content = {{ToBase64(bytes), type}}};
  }
  std::string_view part = std::string_view(bytes).substr(0, kFilePart);
  if (as_text && goes_on) part = WholeCharacters(part);
  if (as_text && part.find('\0') != part.npos)
    Fail(Code::kInvalidArgument, R"(the file is binary; use run_code, or the encoding "base64")");
  ToolResult result{.content = {{as_text ? ToValidUtf8(part) : ToBase64(part)}}};
  if (part.empty()) result.content[0].text = "(empty)";
  if (goes_on) {
    result.content.push_back(
        {Format("[The file goes on at offset {}.]", arguments.offset() + part.size())});
  }
  co_return result;
}

}  // namespace

Task<ToolResult> ReadFileTool(ToolCall& call) {
  const SandboxKey key = co_await call.NamedSandbox();
  const std::string& path = call.arguments.path();
  AgentCall look = co_await AskAboutFile(call, key, guest::FileRequest::STAT, path);
  const FileList found = (co_await look.Finish()).entries();
  if (!found.entries().empty() && LeadsToFolder(found.entries(0))) {
    AgentCall list = co_await AskAboutFile(call, key, guest::FileRequest::LIST, path);
    AnswerMemory memory(call.account);
    co_return ToolResult{.content = {{ListingOf((co_await list.Gather(memory)).entries())}}};
  }
  AgentCall read = co_await AskAboutFile(call, key, guest::FileRequest::READ, path);
  co_return co_await WithDeadline(2min, "reading the file", ReadPart(std::move(read), call));
}

Task<ToolResult> WriteFileTool(ToolCall& call) {
  const Arguments& arguments = call.arguments;
  const std::optional<std::string> bytes =
      arguments.encoding() == "base64" ? FromBase64(arguments.content()) : arguments.content();
  if (!bytes) Fail(Code::kInvalidArgument, R"("content" is not base64)");
  AgentCall agent = co_await AskAboutFile(call, co_await call.NamedSandbox(),
                                          guest::FileRequest::WRITE, arguments.path());
  const auto send = [&]() -> Task<> {
    guest::Input input;
    for (size_t at = 0; at < bytes->size(); at += 64_KiB) {
      input.mutable_file()->set_data(bytes->substr(at, 64_KiB));
      co_await agent.stream().Send(input);
    }
    input.set_start(true);
    co_await agent.stream().Send(input);
  };
  co_await Failure(WithDeadline(2min, "writing the file", send()));  // Its answer says why.
  co_await agent.Finish();
  co_return ToolResult{
      .content = {{Format("Wrote {} bytes to {}.", bytes->size(), Quote(arguments.path()))}}};
}

}  // namespace bulkhead::mcp
