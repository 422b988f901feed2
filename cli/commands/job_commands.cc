#include <unistd.h>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/crypto.h"
#include "base/io/stop_signals.h"
#include "base/text/text.h"
#include "cli/arguments.h"
#include "cli/commands/batch.h"
#include "cli/commands/commands.h"
#include "cli/commands/job_input.h"
#include "cli/commands/job_output.h"
#include "cli/commands/spec_options.h"
#include "cli/commands/vmm_option.h"
#include "cli/stack/private_stack.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "schemas/admin.pb.h"

namespace bulkhead {
namespace {

struct ShowOptions {
  void AddTo(Subcommand& command) {
    command.Flag("--json", json, "Print the finished job as JSON instead of its output");
    command.Option("-o,--output-dir", folder, "DIR", "Where collected files go (default: here)")
        .Names(Referent::kFolder);
  }

  bool json = false;
  std::optional<std::string> folder;
};

struct RunOptions {
  SpecOptions spec;
  VmmOption vmm;
  ShowOptions show;
};

struct SubmitOptions {
  SpecOptions spec;
  std::optional<std::string> batch;
  BatchOutput output;
};

struct JobOptions {
  std::string id;
  ShowOptions show;
  bool no_wait = false;
  bool follow = false;
};

// What is left to do once the job's streams have been shown. Returns the exit code.
int Conclude(const Job& job, const ShowOptions& options) {
  if (options.json) Print(ToJson(job) + '\n');
  const bool saves = !options.json || options.folder;
  const bool saved = !saves || SaveFiles(job.result(), options.folder.value_or("."));
  if (!options.json) ShowReport(job.result());
  if (!options.json) ExplainOutcome(job.result());
  return saved ? ExitCodeFor(job.result()) : kCouldNotRun;
}

// A template's first use on a worker can take minutes.
Task<> ReportPreparation(ApiClient& api, std::string name) {
  for (std::string said;;) {
    co_await Sleep(1s);
    std::optional<PoolStatus> pool;
    co_await Failure(StoreResult(api.Call<PoolStatus>("GET", "/v1/pool"), pool));
    if (!pool) continue;
    const auto is_preparing = [&](const TemplateStatus& each) {
      return each.name() == name && !each.progress().empty();
    };
    const auto found = std::ranges::find_if(pool->templates(), is_preparing);
    if (found == pool->templates().end() || found->progress() == said) continue;
    Complain(Format("template {}: {}", name, said = found->progress()));
  }
}

// Says what a slow job is doing. Where its output is being shown, a running job speaks for itself.
Task<> ReportProgress(ApiClient& api, std::string id, bool shows_output) {
  if (!isatty(STDERR_FILENO)) co_return;
  for (bool said_queued = false;;) {
    co_await Sleep(1s);
    std::optional<Job> job;
    co_await Failure(StoreResult(api.GetJob(id), job));
    if (!job) continue;
    if (job->state() == Job::RUNNING && !shows_output)
      Remark(Format("waiting for job {} to finish", id));
    if (job->state() != Job::QUEUED) co_return;
    if (!std::exchange(said_queued, true))
      Remark(Format("waiting for a VM for job {}; `bulkhead status` shows the queue", id));
  }
}

Task<Job> AwaitAndReport(ApiClient& api, std::string id) {
  TaskSet reporter;
  reporter.Spawn(ReportProgress(api, id, /*shows_output=*/false));
  co_return co_await api.AwaitResult(id);
}

// Sets `id` as soon as the job exists.
Task<int> RunToEnd(ApiClient& api, const JobSpec& spec, const ShowOptions& options,
                   std::string& id) {
  const Job queued = co_await WaitFor("the server to take the job", api.Submit(spec));
  id = queued.id();
  TaskSet reporter;
  reporter.Spawn(ReportProgress(api, id, /*shows_output=*/!options.json));
  if (const std::string name(Cut(queued.template_(), '@').first); !name.empty() && name != "base")
    reporter.Spawn(ReportPreparation(api, name));
  std::optional<Job> job;
  const auto follow = [&]() -> Task<> {
    if (!options.json) job = co_await api.ReadLogs(id, /*follow=*/true, ShowEvent);
    if (!job || !spec.collect().empty() || HasReport(job->result()))
      job = co_await api.AwaitResult(id);
  };
  co_await Race(follow(), spec.stream_stdin() ? FeedJob(api, id) : Forever());
  co_return Conclude(*job, options);
}

// An interrupted `run` takes its job with it.
Task<int> RunOn(const ApiAccess& access, JobSpec spec, const ShowOptions& options,
                StopSignals& signals) {
  ApiClient api(access);
  MakeRepeatable(spec);
  std::string id;
  std::optional<int> code;
  std::optional<int> signal;
  const auto error = co_await Failure(Race(StoreResult(RunToEnd(api, spec, options, id), code),
                                           StoreResult(signals.Next(), signal)));
  if (code) co_return *code;
  if (signal && id.empty()) id = spec.id();  // It may be stored, though not yet answered.
  if (!id.empty()) co_await Within(2s, Failure(api.Call<Job>("POST", JobPath(id) + "/cancel")));
  if (error) throw Error(*error);
  co_return 128 + *signal;
}

// A server's VMM is its operator's choice.
Task<> RequireVmm(const ApiAccess& access, const std::string& wanted) {
  ApiClient api(access);
  const auto pool = co_await WaitFor("the server", api.Call<PoolStatus>("GET", "/v1/pool"));
  for (const WorkerStatus& worker : pool.workers()) {
    if (worker.vmm() == wanted) continue;
    Fail(Code::kConflict,
         "the server at {} runs jobs on {}; leave out --vmm, or start it with --vmm {}", access.url,
         worker.vmm(), wanted);
  }
}

Task<int> RunCommand(const RunOptions& options) {
  const JobSpec spec = co_await options.spec.ToSpec(InputState::kComplete);
  StopSignals signals;
  const auto run = [&](const ApiAccess& api) { return RunOn(api, spec, options.show, signals); };
  const Environment overrides = options.vmm.AsOverride();
  if (const auto access = FindApi()) {
    if (options.vmm.name.value_or("auto") != "auto")
      co_await RequireVmm(*access, *options.vmm.name);
    co_return co_await run(*access);
  }
  co_return co_await WithPrivateStack({.overrides = overrides, .gateways = spec.has_egress()},
                                      signals, run);
}

Task<int> SubmitFile(const SubmitOptions& options) {
  const auto file = BatchFile::Parse(ReadTextInput(*options.batch, SIZE_MAX), *options.batch);
  BatchSpec head;
  JobSpec& defaults = *head.mutable_defaults() = co_await options.spec.ToDefaults();
  head.mutable_idempotency_key()->swap(*defaults.mutable_idempotency_key());
  if (defaults.has_webhook()) head.set_allocated_webhook(defaults.release_webhook());
  ApiClient api(RequireApi());
  co_await SubmitBatch(api, file, std::move(head), options.output);
  co_return 0;
}

Task<int> SubmitCommand(const SubmitOptions& options) {
  if (options.batch) co_return co_await SubmitFile(options);
  ApiClient api(RequireApi());
  // Input that has begun to come is waited for, so that the queue holds all of the job.
  const JobSpec spec = co_await options.spec.ToSpec(InputState::kFlowing);
  Job job = co_await WaitFor("the server to take the job", api.Submit(spec));
  if (spec.stream_stdin()) FeedJobInBackground(job.id());
  if (options.output.wait) job = co_await AwaitAndReport(api, job.id());
  Print((options.output.json || options.output.wait ? ToJson(job) : job.id()) + '\n');
  co_return 0;
}

// A job must not go on with part of its input.
Task<int> FeedCommand(const JobOptions& options) {
  ApiClient api(RequireApi());
  const auto error = co_await Failure(Race(api.AwaitResult(options.id), FeedJob(api, options.id)));
  if (error && error->code() == Code::kTooLarge)
    co_await api.Call<Job>("POST", JobPath(options.id) + "/cancel");
  co_return error ? 1 : 0;
}

Task<int> ResultCommand(const JobOptions& options) {
  ApiClient api(RequireApi());
  Job job = co_await WaitFor("the server", Retry([&] { return api.GetJob(options.id); }, 1s));
  if (job.state() != Job::FINISHED && !options.no_wait)
    job = co_await AwaitAndReport(api, options.id);
  if (job.state() != Job::FINISHED) {
    if (options.show.json) Print(ToJson(job) + '\n');
    Fail(Code::kUnavailable, "job {} is still {}", job.id(), Job::State_Name(job.state()));
  }
  if (!options.show.json) ShowOutput(job.result());
  co_return Conclude(job, options.show);
}

Task<int> LogsCommand(const JobOptions& options) {
  ApiClient api(RequireApi());
  TaskSet reporter;
  reporter.Spawn(ReportProgress(api, options.id, /*shows_output=*/true));
  const auto job = co_await api.ReadLogs(options.id, options.follow, ShowEvent);
  if (job) ExplainOutcome(job->result());
  co_return 0;
}

Task<int> CancelCommand(const JobOptions& options) {
  const auto job =
      co_await Ask<Job>("POST", JobPath(options.id) + "/cancel?wait=10", "", "the job to end");
  Print(Format("{} {}\n", job.id(), Standing(job)));
  co_return 0;
}

Task<int> SpecCommand(const JobOptions& options) {
  Print(ToJson(co_await Ask<JobSpec>("GET", JobPath(options.id) + "/spec")) + '\n');
  co_return 0;
}

Task<int> RerunCommand(const JobOptions& options) {
  Print((co_await Ask<Job>("POST", JobPath(options.id) + "/rerun")).id() + '\n');
  co_return 0;
}

}  // namespace

void AddJobCommands(Subcommand root) {
  Subcommand run =
      root.Add("run", "Run a job, show its output as it comes, and exit with its code");
  RunOptions& run_options = run.Runs(RunCommand, kCouldNotRun);
  run_options.spec.AddTo(run);
  run_options.vmm.AddTo(run);
  run_options.show.AddTo(run);
  run.Example({"script.py", "--", "--its-own-option"});
  run.Example({"main.cpp", "--cases", "cases.jsonl"});
  run.Example({"--lang", "bash", "-c", "uname -a"});
  run.Example({"plot.py", "--template", "data", "-f", "rain.csv", "--collect", "*.png"});
  run.Example({"fetch.py", "--allow", "api.example.com"});
  run.Note(
      "The job has no network unless an option gives it one. It exits with 124 if it timed out, "
      "and with 125 if it could not be run.");

  Subcommand submit = root.Add("submit", "Queue a job, or a file of them, and print the ids");
  SubmitOptions& submit_options = submit.Runs(SubmitCommand);
  submit_options.spec.AddTo(submit);
  submit
      .Option(
          "--batch", submit_options.batch, "FILE",
          "One JSON spec to a line; - for standard input. The other options give their defaults")
      .Names(Referent::kFile);
  submit.Flag("--wait", submit_options.output.wait, "Wait, and print each finished job as JSON");
  submit.Flag("--json", submit_options.output.json, "Print each job as JSON");
  submit.Example({"script.py"});
  submit.Example({"--batch", "jobs.jsonl", "--wait"});

  Subcommand feed = root.Add("__feed", "Give a job our standard input, until it has finished");
  feed.Required("JOB", feed.Runs(FeedCommand).id, "The job's id");

  Subcommand result = root.Add("result", "Wait for a job, show its output, and exit with its code");
  JobOptions& result_options = result.Runs(ResultCommand, kCouldNotRun);
  result.Required("JOB", result_options.id, "The job's id").Names(Referent::kJob);
  result.Flag("--no-wait", result_options.no_wait, "Fail if it has not finished");
  result_options.show.AddTo(result);

  Subcommand logs = root.Add("logs", "Show a job's output so far");
  JobOptions& logs_options = logs.Runs(LogsCommand);
  logs.Required("JOB", logs_options.id, "The job's id").Names(Referent::kJob);
  logs.Flag("-f,--follow", logs_options.follow, "Go on until it finishes");

  Subcommand cancel = root.Add("cancel", "End a job that is queued or running");
  cancel.Required("JOB", cancel.Runs(CancelCommand).id, "The job's id").Names(Referent::kJob);

  Subcommand spec = root.Add("spec", "Print a job's spec as JSON");
  spec.Required("JOB", spec.Runs(SpecCommand).id, "The job's id").Names(Referent::kJob);

  Subcommand rerun = root.Add("rerun", "Queue a new job with the same spec, and print its id");
  rerun.Required("JOB", rerun.Runs(RerunCommand).id, "The job's id").Names(Referent::kJob);
}

}  // namespace bulkhead
