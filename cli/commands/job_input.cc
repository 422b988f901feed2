#include "cli/commands/job_input.h"

#include "base/async/combinators.h"
#include "base/io/fd_stream.h"
#include "cli/terminal/standard_input.h"
#include "model/job_spec.h"

namespace bulkhead {

Task<> FeedJob(ApiClient& api, std::string id) {
  FdStream input(StandardInputAsPipe());
  std::string all = co_await input.Read();
  bool ended = all.empty();
  for (size_t had = 0;;) {
    const std::string piece = all.substr(had, 256_KiB);
    const std::string target = Format("{}/stdin?offset={}&close={}", JobPath(id), had,
                                      ended && had + piece.size() == all.size());
    const auto progress =
        co_await Retry([&] { return api.Call<JobInput>("POST", target, piece); }, 1min);
    had = std::min(static_cast<size_t>(progress.stdin_bytes()), all.size());

    // It asks again after a second in any case, and so learns of a new attempt.
    if (progress.closed()) {
      co_await Sleep(1s);
    } else if (had == all.size() && !ended) {
      const std::optional<std::string> more = co_await Within(1s, input.Read());
      ended = more && more->empty();
      all += more.value_or("");
    }
    if (all.size() > kMaxRequestBytes)
      Fail(Code::kTooLarge, "standard input is over the limit of {} MiB", kMaxRequestBytes / 1_MiB);
  }
}

void FeedJobInBackground(const std::string& id) {
  Process({.argv = {std::filesystem::read_symlink("/proc/self/exe"), "__feed", "--", id},
           .environment = CurrentEnvironment(),
           .fds = {{STDIN_FILENO, STDIN_FILENO}},
           .outlives_us = true})
      .Detach();
}

}  // namespace bulkhead
