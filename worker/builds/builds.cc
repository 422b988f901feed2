#include "worker/builds/builds.h"

#include "base/log.h"
#include "base/metrics.h"
#include "base/text/utf8.h"
#include "store/jetstream/consumer.h"
#include "worker/builds/builder.h"

namespace bulkhead {
namespace {

constexpr uint32_t kMostBuildAttempts = 3;

class BuildAttempt {
 public:
  BuildAttempt(const WorkerContext& context, Builds& builds, WorkerId worker, BuildKey key)
      : context_(context),
        builds_(builds),
        worker_(std::move(worker)),
        key_(std::move(key)),
        log_(builds, key_) {}

  // Whether the build is over.
  Task<bool> Run() {
    const auto found = co_await builds_.records(key_.tenant).Get(key_.id.str());
    if (!found || IsOver(found->value.build())) co_return true;
    const WorkerId& previous = found->value.worker();
    if (found->value.has_worker() && previous.instance() != worker_.instance() &&
        co_await context_.store.leases.IsHeld(previous)) {
      co_return false;
    }
    record_ = (co_await builds_.Update(key_, [this](BuildRecord& record) {
                record.mutable_build()->set_state(TemplateBuild::RUNNING);
                *record.mutable_worker() = worker_;
                record.set_attempts(record.attempts() + 1);
              })).value;
    if (record_.attempts() > 1) log_.Say("the build was interrupted, and begins again");

    const Duration limit = context_.config.templates().build_timeout_ms() * 1ms;
    std::optional<Error> error =
        co_await Failure(Race(Build(), AwaitCancellation(), TimeOut(limit), log_.KeepFlushing()));
    co_await Failure(log_.Flush());
    if (error && error->code() == Code::kUnavailable && record_.attempts() < kMostBuildAttempts)
      throw Error(*error);
    co_await Finish(error);
    co_return true;
  }

 private:
  Task<> Build() {
    if (record_.attempts() > kMostBuildAttempts)
      Fail(Code::kInternal, "the build lost its worker too often");
    const TemplateBuild& build = record_.build();
    const Progress progress = [this](const std::string& line) { log_.Say(line); };
    if (record_.recipe().instructions().empty()) {
      co_await log_.BeginStep(1, 1, "Prepare " + build.name(), /*cached=*/false);
      co_await context_.pools.Open(key_.tenant, build.name(), progress);
      co_return;
    }
    const BuildSite site{context_,
                         key_,
                         record_.recipe(),
                         log_,
                         TemporaryFolder(context_.templates.folder() / "drafts"),
                         uint64_t{record_.attempts()} << 8};
    VersionRecord version;
    *version.mutable_definition() = co_await BuildVersion(site, build.name());
    version.set_build_id(build.id());
    *version.mutable_created_at() = ToTimestamp(WallNow());
    if (IsOver((co_await builds_.Get(key_))->build())) co_return;
    co_await context_.templates.catalog().Publish(
        version, {build.tags().begin(), build.tags().end()}, FromTimestamp(build.created_at()));
    version_ = VersionOf(version.definition());
    co_await Failure(context_.pools.Open(key_.tenant, PinnedName(version.definition())));
  }

  Task<> AwaitCancellation() {
    for (;; co_await Sleep(500ms)) {
      const Builds::Stored now = co_await Retry([this] { return builds_.Get(key_); });
      if (IsOver(now->build())) co_return;
    }
  }

  static Task<> TimeOut(Duration limit) {
    co_await Sleep(limit);
    Fail(Code::kTimedOut, "the build took more than {:g} s; see templates.build_timeout_ms",
         Seconds(limit));
  }

  Task<> Finish(const std::optional<Error>& error) {
    static Counter finished("bulkhead_builds_total", "Template builds, by how they ended.");
    const std::function<void(BuildRecord&)> finish = [&](BuildRecord& record) {
      TemplateBuild& build = *record.mutable_build();
      build.set_state(error ? TemplateBuild::FAILED : TemplateBuild::SUCCEEDED);
      build.set_error(error ? ToValidUtf8(error->what()) : "");
      build.set_version(version_);
    };
    const Builds::Stored stored = co_await Retry([&] { return builds_.Update(key_, finish); });
    const std::string state = TemplateBuild::State_Name(stored->build().state());
    finished.Add({{"state", state}});
    LogInfo("a build ended",
            {{"tenant", key_.tenant.str()}, {"build", key_.id.str()}, {"state", state}});
  }

  const WorkerContext& context_;
  Builds& builds_;
  const WorkerId worker_;
  const BuildKey key_;
  BuildLog log_;
  BuildRecord record_;
  std::string version_;
};

}  // namespace

Task<> RunBuilds(const WorkerContext& context, WorkerId worker) {
  Builds builds(context.store);
  co_await Retry([&] { return builds.EnsureQueue(); });
  Consumer queue(context.store.jetstream, Builds::kQueueStream);
  for (;;) {
    const std::unique_ptr<Consumer::Delivery> delivery = co_await queue.Next();
    bool over = false;
    try {
      const auto queued = FromStored<QueuedBuild>(delivery->data());
      BuildAttempt attempt(context, builds, worker,
                           {Tenant(queued.tenant()), BuildId(queued.id())});
      over = co_await attempt.Run();
    } catch (const std::exception& error) {
      LogWarning("gave up an attempt at a build", {{"error", error.what()}});
    }
    over ? delivery->Ack() : delivery->RetryAfter(2s);
  }
}

}  // namespace bulkhead
