#include "guest/languages/bash.h"

#include <algorithm>
#include <array>

#include "base/async/combinators.h"
#include "base/defer.h"

namespace bulkhead::guest {
namespace {

constexpr std::array<std::string_view, 2> kBashCommand = {"bash", "main.sh"};

constexpr const char* kIsParkable = "[[ $SRANDOM && $- == hBc && ! -o posix && ! -v BASH_ENV ]]";

// The braces have it parsed before the wait. The last command leaves `$_` as bash first sets it.
constexpr const char* kPark = R"({
  echo parked >&3; read -r -u 3; exec 3>&-
  RANDOM=$SRANDOM SECONDS=0; unset BASH_ENV REPLY; : bash
})";

}  // namespace

Task<> ParkedBash::Start() {
  Command probe{.argv = {"bash", "-c", kIsParkable},
                .environment = UserEnvironment(),
                .account = FindUser().account};
  std::optional<ProcessOutput> probed;
  co_await Failure(StoreResult(Capture(std::move(probe)), probed));
  if (!probed || !probed->status.ok()) co_return;

  const Path hook = "/run/bulkhead-bash";
  WriteFile(hook, kPark, 0644);
  const Defer remove([&] { RemoveTree(hook); });
  Command command{.argv = {kBashCommand.begin(), kBashCommand.end()},
                  .environment = UserEnvironment()};
  command.environment["BASH_ENV"] = hook;
  bash_ = co_await ParkedProcess::Start(std::move(command));
}

Task<std::unique_ptr<UserProcess>> ParkedBash::Release(const ProcessSpec& spec) {
  if (!bash_.is_waiting() || !std::ranges::equal(spec.command(), kBashCommand) ||
      !spec.env().empty())
    co_return nullptr;
  co_return co_await bash_.Release();
}

}  // namespace bulkhead::guest
