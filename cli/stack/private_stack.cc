#include "cli/stack/private_stack.h"

#include "base/async/combinators.h"
#include "cli/terminal/waiting.h"
#include "model/config.h"

namespace bulkhead {

Task<int> WithPrivateStack(StackPlan plan, StopSignals& signals,
                           std::function<Task<int>(const ApiAccess&)> use, const Path& kept) {
  Environment& overrides = plan.overrides;
  overrides.insert({{ConfigVariable("storage.data_dir"), kept},
                    {ConfigVariable("api.listen"), "127.0.0.1:0"},
                    {ConfigVariable("pool.max_ready"), "0"},
                    {ConfigVariable("log.level"), "error"}});
  std::optional<TemporaryFolder> scratch;
  if (kept.empty()) {
    overrides[ConfigVariable("storage.data_dir")] = scratch.emplace().path();
    overrides[ConfigVariable("nats.sync")] = "false";
  }
  plan.pool = 0;
  Stack stack(std::move(plan));
  std::optional<int> code;
  const auto run = [&]() -> Task<> {
    std::optional<int> signal;
    co_await Race(
        WaitFor("a private stack to start; `bulkhead up` keeps one running", stack.Start()),
        StoreResult(signals.Next(), signal));
    code = signal ? 128 + *signal : co_await use(stack.api());
  };
  const auto error = co_await Failure(run());
  co_await WaitFor("the private stack to stop", stack.Stop(0s));
  if (error) throw Error(*error);
  co_return *code;
}

}  // namespace bulkhead
