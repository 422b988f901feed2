#include "guest/languages/node.h"

#include <algorithm>
#include <array>

#include "base/async/combinators.h"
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
  Command command{.argv = {"node", "main.js"}, .environment = UserEnvironment()};
  if (!command.environment.emplace("NODE_OPTIONS", Format("--require={}", kNodeHook)).second)
    co_return;
  MakeFolder(Path(kNodeHook).parent_path(), 0755);
  WriteFile(kNodeHook, NodeHook(), 0644);
  std::optional<ParkedProcess> started;
  if (!co_await Failure(StoreResult(ParkedProcess::Start(std::move(command)), started)))
    node_ = std::move(*started);
}

Task<> ParkedNode::RequireCommonJs(const std::string& code) {
  if (!node_.is_waiting()) Fail(Code::kNotFound, "no Node is parked");
  const std::string verdict = co_await node_.Ask(WriteJson({{"check", code}}) + '\n');
  if (verdict.empty()) Fail(Code::kNotFound, "the parked Node has ended");
  if (verdict != "commonjs") Fail(Code::kInvalidArgument, "it is not CommonJS");
}

Task<std::unique_ptr<UserProcess>> ParkedNode::Release(const ProcessSpec& spec,
                                                       const std::vector<Path>& input_files) {
  ParkedProcess node = std::move(node_);
  if (!node.is_waiting() || !SuitsNode(spec, input_files)) co_return nullptr;
  const JsonValue order = {{"script", spec.command(1)},
                           {"args", std::vector(spec.command().begin() + 2, spec.command().end())},
                           {"env", Environment(spec.env().begin(), spec.env().end())}};
  co_return co_await node.Release(WriteJson(order) + '\n');
}

}  // namespace bulkhead::guest
