#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/commands.h"
#include "cli/commands/job_output.h"
#include "cli/commands/listing.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

struct JobsOptions {
  std::string state;
  std::string outcome;
  std::string verdict;
  std::string batch;
  std::vector<std::string> labels;
  uint32_t limit = 20;
  bool json = false;
};

std::string TargetFor(const JobsOptions& options) {
  std::string target = "/v1/jobs?";
  for (const auto& [name, value] : {std::pair{"state", options.state},
                                    {"outcome", options.outcome},
                                    {"verdict", options.verdict},
                                    {"batchId", options.batch}}) {
    if (!value.empty()) target += Format("{}={}&", name, PercentEncode(value));
  }
  google::protobuf::Map<std::string, std::string> labels;
  SetPairs("--label", options.labels, labels);
  for (const auto& [name, value] : labels)
    target += Format("{}={}&", PercentEncode(Format("labels[{}]", name)), PercentEncode(value));
  return target;
}

Task<Listed> ListJobs(const JobsOptions& options) {
  const auto list =
      co_await AskForPages<JobList>(TargetFor(options), options.limit, &JobList::jobs_size);
  std::vector<std::vector<std::string>> rows = {{"ID", "STATE", "SUBMITTED", "TOOK", "ATTEMPTS"}};
  for (const Job& job : list.jobs()) {
    rows.push_back({job.id(), Standing(job), Age(FromTimestamp(job.submitted_at())),
                    job.has_result() ? Format("{:.0f} ms", job.result().timings().total_ms()) : "",
                    std::to_string(job.attempts())});
  }
  co_return Listed{ToJson(list), rows};
}

Task<int> LanguagesCommand(const JobsOptions& options) {
  const auto list = co_await Ask<LanguageList>("GET", "/v1/languages");
  std::vector<std::vector<std::string>> rows = {{"NAME", "EXTENSIONS", "TEMPLATE", "COMPILED"}};
  for (const Language& language : list.languages()) {
    rows.push_back({language.name(), Join(language.extensions(), ", "), language.template_(),
                    language.compile().empty() ? "no" : "yes"});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  co_return 0;
}

}  // namespace

void AddJobListCommands(Subcommand root) {
  Subcommand jobs = root.Add("jobs", "List jobs, most recently changed first");
  JobsOptions& options = Lists<JobsOptions, ListJobs>(jobs);
  jobs.Option("--state", options.state, "STATE", "Only those that are queued, running or finished")
      .Offers({"queued", "running", "finished"});
  jobs.Option("--outcome", options.outcome, "OUTCOME", "Only those that ended so")
      .Offers({"exited", "signaled", "timed_out", "out_of_memory", "compile_error", "cancelled",
               "rejected", "lost"});
  jobs.Option("--verdict", options.verdict, "VERDICT", "Only those whose cases gave this")
      .Offers({"accepted", "wrong_answer", "time_limit", "memory_limit", "runtime_error",
               "compile_error"});
  jobs.Option("--batch", options.batch, "ID", "Only those of this batch");
  jobs.Option("--label", options.labels, "NAME=VALUE", "Only those with this label");
  jobs.Option("-n,--limit", options.limit, "N", "At most this many (default 20)");
  jobs.Flag("--json", options.json, "Print JSON");

  Subcommand languages = root.Add("languages", "List the languages that code can be in");
  languages.Flag("--json", languages.Runs(LanguagesCommand).json, "Print JSON");
}

}  // namespace bulkhead
