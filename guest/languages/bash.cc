#include "guest/languages/bash.h"

#include <algorithm>
#include <array>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/io/socket.h"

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
  auto [ours, theirs] = SocketPair();
  Command command{.argv = {kBashCommand.begin(), kBashCommand.end()},
                  .environment = UserEnvironment(),
                  .fds = {{3, theirs.get()}}};
  command.environment["BASH_ENV"] = hook;
  bash_ = UserProcess::Start(std::move(command));
  control_ = std::make_unique<FdStream>(std::move(ours));
  theirs = Fd();
  if ((co_await control_->Read()).empty()) co_return Dismiss();
  bash_->RestartMeter();
}

std::unique_ptr<UserProcess> ParkedBash::Release(const ProcessSpec& spec) {
  if (!bash_ || !std::ranges::equal(spec.command(), kBashCommand) || !spec.env().empty())
    return nullptr;
  control_.reset();
  return std::move(bash_);
}

}  // namespace bulkhead::guest
