#include "guest/processes/processes.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/text/text.h"
#include "guest/files/collect.h"
#include "guest/platform/platform.h"

namespace bulkhead::guest {
namespace {

constexpr int kFinishedKept = 32;

// The host sends nothing more to a follower, so a read ends only then.
Task<> HangUpOf(MessageStream& host) { co_await host.Receive<Input>(); }

// It does not end, since a program need not read its input.
Task<> FeedFrom(MessageStream& host, Program& program) {
  ProcessRequest::Feed feed;
  feed.set_close(true);
  co_await Failure(program.Feed(feed, host));
  co_await Forever();
}

}  // namespace

Task<> Processes::Stage(const FileRequest& request, MessageStream& host) {
  const std::string& id = request.staging().process();
  if (request.kind() != FileRequest::WRITE) {
    staged_.erase(id);
    co_return;
  }
  const std::shared_ptr<InputFiles> files =
      staged_.try_emplace(id, std::make_shared<InputFiles>()).first->second;
  co_await files->ReceiveStaged(request, layers_.own, host);
}

Task<> Processes::Start(Spawn& spawn, MessageStream& host) {
  if (spawn.has_foreground()) co_return co_await RunInForeground(spawn, host);
  parked_.Dismiss();

  const auto finished = [](const auto& program) {
    return !program->info().running() && !program->in_foreground();
  };
  if (std::ranges::count_if(all_, finished) >= kFinishedKept)
    Forget(*std::ranges::find_if(all_, finished));
  const std::shared_ptr<Program> program = all_.emplace_back(std::make_shared<Program>(spawn));
  // Keys that are typed before a shell's prompt are echoed twice, and answered late.
  if (spawn.has_follow() && spawn.spec().has_pty()) co_await Within(3s, program->AwaitOutput());
  if (spawn.has_follow()) co_await Race(program->Follow(spawn.follow(), host), HangUpOf(host));
  co_await host.Send(program->Describe());
}

Task<> Processes::RunInForeground(Spawn& spawn, MessageStream& host) {
  platform().SetClock(spawn.foreground().unix_nanos());
  const bool bundled = spawn.foreground().has_bundle();
  const Bundle& bundle = spawn.foreground().bundle();
  auto staged = staged_.extract(spawn.id());
  InputFiles files;
  std::unique_ptr<UserProcess> parked;
  if (bundled) parked = co_await Unpack(spawn, files, host);
  if (staged) parked = co_await parked_.ReleaseForExec(spawn.spec(), staged.mapped()->paths());
  if (!bundled) parked_.Dismiss();
  const Defer end_rehearsal([&] {
    if (!bundle.rehearsal()) return;
    std::ranges::for_each(files.paths(), RemoveTree);
    parked_.EndRehearsal();
  });

  const std::shared_ptr<Program> program =
      all_.emplace_back(std::make_shared<Program>(spawn, std::move(parked)));
  const Defer forget([&] { Forget(program); });
  const bool fed = bundled && !spawn.spec().close_stdin();
  // In a restored copy nobody listens any more, and the program goes on to its end regardless.
  co_await Failure(
      Race(program->Follow(spawn.follow(), host), fed ? FeedFrom(host, *program) : HangUpOf(host)));
  co_await program->AwaitEnd();
  staged = {};  // Its script.
  if (spawn.foreground().tidy()) {
    program->Send(SIGKILL, /*tree=*/true);
    if (!bundle.script().empty()) RemoveTree(files.paths().front());
  }

  co_await host.Send(program->Describe());
  co_await SendCollectedFiles(bundle, host);
  co_await program->Reap();
}

// Returns the interpreter that has become the program, if one that is parked can.
Task<std::unique_ptr<UserProcess>> Processes::Unpack(Spawn& spawn, InputFiles& files,
                                                     MessageStream& host) {
  if (const auto error =
          co_await Failure(files.ReceiveBundle(spawn, parked_.TakeBlankScript(), host)))
    throw Error(Code::kConflict, error->what());
  co_return co_await parked_.Release(spawn.spec(), files.paths(),
                                     spawn.foreground().bundle().rehearsal());
}

void Processes::Forget(std::shared_ptr<Program> program) {
  drains_.Spawn(program->Drain());
  all_.remove(program);
}

Task<> Processes::List(MessageStream& host) {
  for (const auto& program : std::list(all_)) {
    if (!program->in_foreground()) co_await host.Send(program->Describe());
  }
}

std::shared_ptr<Program> Processes::Find(const ProcessRequest& request) const {
  const auto found = std::find_if(all_.rbegin(), all_.rend(), [&](const auto& each) {
    const ProcessInfo& info = each->info();
    if (!request.id().empty()) return info.id() == request.id();
    if (each->in_foreground()) return false;
    return request.tag().empty() ? info.pid() == request.pid() : info.tag() == request.tag();
  });
  if (found != all_.rend()) return *found;
  const std::string name = request.id() + request.tag();
  Fail(Code::kNotFound, "there is no process {}",
       name.empty() ? std::to_string(request.pid()) : Quote(name));
}

Task<> Processes::Serve(const ProcessRequest& request, MessageStream& host) {
  const std::shared_ptr<Program> program = Find(request);  // The list may drop it meanwhile.
  if (request.has_follow()) co_await Race(program->Follow(request.follow(), host), HangUpOf(host));
  // Or input that only a leftover child could take would keep the program here as long as that
  // lives.
  if (request.has_feed() && program->in_foreground())
    co_await Race(program->Feed(request.feed(), host), program->AwaitEnd());
  else if (request.has_feed())
    co_await program->Feed(request.feed(), host);
  if (request.has_send()) program->Send(request.send().signal(), request.send().tree());
  if (request.has_resize()) program->Resize(request.resize());
  co_await host.Send(program->Describe());
}

}  // namespace bulkhead::guest
