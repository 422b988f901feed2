#include "guest/languages/node.h"

#include <algorithm>
#include <array>

#include "base/async/combinators.h"
#include "base/io/socket.h"
#include "base/json/writer.h"
#include "guest/languages/python.h"

namespace bulkhead {
std::string_view NodeHook();
}

namespace bulkhead::guest {
namespace {

constexpr const char* kNodeHook = "/run/bulkhead/park.js";

bool AffectsNode(std::string_view variable) {
  constexpr std::array<std::string_view, 4> kPrefixes = {"NODE_", "UV_", "SSL_", "ICU_"};
  return AffectsStartUp(variable) ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return variable.starts_with(prefix); });
}

// It has looked for the package.json of its working folder already.
bool SuitsNode(const ProcessSpec& spec, const std::vector<Path>& input_files) {
  return spec.command_size() >= 2 && spec.command(0) == "node" &&
         !spec.command(1).starts_with('-') &&
         std::ranges::none_of(spec.env(), [](auto& entry) { return AffectsNode(entry.first); }) &&
         std::ranges::none_of(input_files,
                              [](auto& file) { return file.filename() == "package.json"; });
}

}  // namespace

Task<> ParkedNode::Start() {
  auto [ours, theirs] = SocketPair();
  Command command{
      .argv = {"node", "main.js"}, .environment = UserEnvironment(), .fds = {{3, theirs.get()}}};
  if (!command.environment.emplace("NODE_OPTIONS", Format("--require={}", kNodeHook)).second)
    co_return;
  MakeFolder(Path(kNodeHook).parent_path(), 0755);
  WriteFile(kNodeHook, NodeHook(), 0644);
  try {
    node_ = UserProcess::Start(std::move(command));
  } catch (const Error&) {
    co_return;
  }
  control_ = std::make_unique<FdStream>(std::move(ours));
  theirs = Fd();
  if ((co_await control_->Read()).empty()) co_return Dismiss();
  node_->RestartMeter();
}

Task<> ParkedNode::RequireCommonJs(const std::string& code) {
  // Whatever else comes meanwhile finds none.
  std::unique_ptr<UserProcess> node = std::move(node_);
  std::unique_ptr<FdStream> control = std::move(control_);
  if (!node) Fail(Code::kNotFound, "no Node is parked");
  co_await control->Write(WriteJson({{"check", code}}) + '\n');
  const std::string verdict = co_await control->Read();
  if (verdict.empty()) Fail(Code::kNotFound, "the parked Node has ended");
  node_ = std::move(node);
  control_ = std::move(control);
  if (verdict != "commonjs") Fail(Code::kInvalidArgument, "it is not CommonJS");
}

Task<std::unique_ptr<UserProcess>> ParkedNode::Release(const ProcessSpec& spec,
                                                       const std::vector<Path>& input_files) {
  std::unique_ptr<UserProcess> node = std::move(node_);
  const std::unique_ptr<FdStream> control = std::move(control_);
  if (!node || !SuitsNode(spec, input_files)) co_return nullptr;
  const JsonValue order = {{"script", spec.command(1)},
                           {"args", std::vector(spec.command().begin() + 2, spec.command().end())},
                           {"env", Environment(spec.env().begin(), spec.env().end())}};
  co_await control->Write(WriteJson(order) + '\n');
  co_return node;
}

}  // namespace bulkhead::guest
