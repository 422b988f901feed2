#include "worker/builds/builds.h"

#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text/utf8.h"
#include "templates/build_queue.h"
#include "worker/builds/builder.h"

namespace bulkhead {
namespace {

constexpr uint32_t kMostBuildAttempts = 3;

class BuildAttempt {
 public:
  BuildAttempt(const WorkerContext& context, Builds& builds, const BuildQueue::Taken& taken)
      : context_(context),
        builds_(builds),
        key_(taken.key),
        record_(taken.record),
        log_(builds, key_) {}

  // Throws if it is to be tried again.
  Task<> Run() {
    if (record_.attempts() > 1) log_.Say("the build was interrupted, and begins again");

    const Duration limit = context_.config.templates().build_timeout_ms() * 1ms;
    TaskSet flusher;  // Were it cancelled in mid-write, those lines would be sent twice.
    flusher.Spawn(log_.KeepFlushing());
    std::optional<Error> error =
        co_await Failure(Race(Build(), AwaitCancellation(), TimeOut(limit)));
    co_await Failure(log_.Flush());
    flusher.Cancel();
    if (error && error->code() == Code::kUnavailable && record_.attempts() < kMostBuildAttempts)
      throw Error(*error);
    co_await Finish(error);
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
    co_await context_.templates.catalog().Publish(key_.tenant, version,
                                                  {build.tags().begin(), build.tags().end()},
                                                  FromTimestamp(build.created_at()));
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
  const BuildKey key_;
  const BuildRecord record_;
  BuildLog log_;
  std::string version_;
};

}  // namespace

Task<> RunBuilds(const WorkerContext& context, WorkerId worker) {
  Builds builds(context.store);
  co_await Retry([&] { return builds.EnsureQueue(); });
  BuildQueue queue(context.store, builds, std::move(worker));
  TaskSet attempts;
  for (;; co_await attempts.Join(std::max(context.config.templates().max_builds(), 1U) - 1)) {
    const BuildQueue::Taken next = co_await queue.Take();
    attempts.Spawn([&, taken = next]() -> Task<> {
      const Defer release([&] { queue.Release(taken); });
      BuildAttempt attempt(context, builds, taken);
      if (const auto error = co_await Failure(attempt.Run()))
        LogWarning("gave up an attempt at a build", {{"error", error->what()}});
    });
  }
}

}  // namespace bulkhead
