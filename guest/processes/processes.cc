#include "guest/processes/processes.h"

#include "base/async/combinators.h"
#include "base/text/text.h"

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
  const std::shared_ptr<Background> process =
      all_.emplace_back(std::make_shared<Background>(spawn));
  // Keys that are typed before a shell's prompt are echoed twice, and answered late.
  if (spawn.has_follow() && spawn.spec().has_pty()) co_await Within(3s, process->AwaitOutput());
  ProcessRequest next;
  next.set_id(spawn.id());
  if (spawn.has_follow()) *next.mutable_follow() = spawn.follow();
  co_await Serve(next, host);
}

Task<> Processes::List(MessageStream& host) {
  for (const auto& process : std::list(all_)) co_await Describe(*process, host);
}

std::shared_ptr<Background> Processes::Find(const ProcessRequest& request) const {
  const auto found = std::find_if(all_.rbegin(), all_.rend(), [&](const auto& each) {
    const ProcessInfo& info = each->info();
    if (!request.id().empty()) return info.id() == request.id();
    return request.tag().empty() ? info.pid() == request.pid() : info.tag() == request.tag();
  });
  if (found != all_.rend()) return *found;
  const std::string name = request.id() + request.tag();
  Fail(Code::kNotFound, "there is no process {}",
       name.empty() ? std::to_string(request.pid()) : Quote(name));
}

Task<> Processes::Serve(const ProcessRequest& request, MessageStream& host) {
  const std::shared_ptr<Background> process = Find(request);  // The list may drop it meanwhile.
  // The host sends nothing more to a follower, so a read ends only when it hangs up.
  if (request.has_follow())
    co_await Race(process->Follow(request.follow(), host), host.Receive<Input>());
  if (request.has_feed()) co_await process->Feed(request.feed(), host);
  if (request.has_send()) process->Send(request.send().signal(), request.send().tree());
  if (request.has_resize()) process->Resize(request.resize());
  co_await Describe(*process, host);
}

}  // namespace bulkhead::guest
