#include "guest/processes.h"

#include "base/async/combinators.h"
#include "base/text.h"

namespace bulkhead::guest {
namespace {

constexpr int kFinishedKept = 32;

Task<> Describe(const Background& process, MessageStream& host) {
  Event event;
  *event.mutable_process() = process.info();
  co_await host.Send(event);
}

}  // namespace

Task<> Processes::Start(const Spawn& spawn, MessageStream& host) {
  const auto finished = [](const auto& process) { return !process->info().running(); };
  if (std::ranges::count_if(all_, finished) >= kFinishedKept)
    all_.erase(std::ranges::find_if(all_, finished));
  co_await Describe(*all_.emplace_back(std::make_shared<Background>(spawn)), host);
}

Task<> Processes::List(MessageStream& host) {
  for (const auto& process : std::list(all_)) co_await Describe(*process, host);
}

Task<> Processes::Serve(const ProcessRequest& request, MessageStream& host) {
  const auto found =
      std::ranges::find(all_, request.id(), [](const auto& each) { return each->info().id(); });
  if (found == all_.end()) Fail(Code::kNotFound, "there is no process {}", Quote(request.id()));
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the list may drop it meanwhile.
  const std::shared_ptr<Background> process = *found;
  // The host sends nothing more to a follower, so a read ends only when it hangs up.
  if (request.has_follow())
    co_await Race(process->Follow(request.follow(), host), host.Receive<Input>());
  if (request.has_feed()) co_await process->Feed(request.feed(), host);
  if (request.has_send()) process->Send(request.send().signal(), request.send().tree());
  if (request.has_resize()) process->Resize(request.resize());
  co_await Describe(*process, host);
}

}  // namespace bulkhead::guest
