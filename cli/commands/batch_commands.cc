#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/listing.h"
#include "cli/terminal/terminal.h"
#include "schemas/batch.pb.h"

namespace bulkhead {
namespace {

struct BatchOptions {
  std::string id;
  uint32_t limit = 20;
  uint32_t offset = 0;
  bool no_wait = false;
  bool json = false;
};

std::vector<std::vector<std::string>> RowsOf(const std::vector<Batch>& batches) {
  std::vector<std::vector<std::string>> rows = {
      {"ID", "STATE", "SUBMITTED", "JOBS", "FINISHED", "SUCCEEDED"}};
  for (const Batch& batch : batches) {
    const char* const cancelled = batch.state() == Job::FINISHED ? "CANCELLED" : "CANCELLING";
    rows.push_back({batch.id(),
                    batch.cancel_requested() ? cancelled : Job::State_Name(batch.state()),
                    Age(FromTimestamp(batch.submitted_at())), std::to_string(batch.total()),
                    std::to_string(batch.finished()), std::to_string(batch.succeeded())});
  }
  return rows;
}

Task<Listed> ListBatches(const BatchOptions& options) {
  const auto list =
      co_await AskForPages<BatchList>("/v1/batches?", options.limit, &BatchList::batches_size);
  const auto rows = RowsOf({list.batches().begin(), list.batches().end()});
  co_return Listed{ToJson(list), rows};
}

Task<int> ShowBatchCommand(const BatchOptions& options) {
  const auto batch = co_await Ask<Batch>("GET", BatchPath(options.id));
  Print(options.json ? ToJson(batch) + '\n' : Table(RowsOf({batch})));
  if (!batch.error().empty()) Complain(batch.error());
  co_return 0;
}

Task<int> BatchResultsCommand(const BatchOptions& options) {
  ApiClient api(RequireApi());
  WaitNotice notice("the next job to finish");
  co_await api.ReadResults(options.id, options.offset, !options.no_wait, [&](std::string_view job) {
    notice.Withdraw();
    Print(Format("{}\n", job));
  });
  co_return 0;
}

Task<int> CancelBatchCommand(const BatchOptions& options) {
  Print(Table(RowsOf({co_await Ask<Batch>("POST", BatchPath(options.id) + "/cancel?wait=10", "",
                                          "its jobs to end")})));
  co_return 0;
}

}  // namespace

void AddBatchCommands(Subcommand root) {
  Subcommand batch = root.Add("batch", "Follow the batches that `submit --batch` makes");

  Subcommand list = batch.Add("list", "List batches, most recently changed first");
  BatchOptions& list_options = Lists<BatchOptions, ListBatches>(list);
  list.Option("-n,--limit", list_options.limit, "N", "At most this many (default 20)");
  list.Flag("--json", list_options.json, "Print JSON");

  Subcommand show = batch.Add("show", "Show a batch's progress");
  BatchOptions& show_options = show.Runs(ShowBatchCommand);
  show.Required("BATCH", show_options.id, "The batch's id");
  show.Flag("--json", show_options.json, "Print JSON");

  Subcommand results = batch.Add("results", "Print its jobs as JSON, in order, as they finish");
  BatchOptions& results_options = results.Runs(BatchResultsCommand);
  results.Required("BATCH", results_options.id, "The batch's id");
  results.Option("--offset", results_options.offset, "N", "Leave out so many, which you have had");
  results.Flag("--no-wait", results_options.no_wait, "Stop at the first that has not finished");

  Subcommand cancel = batch.Add("cancel", "End all of its jobs that have not finished");
  cancel.Required("BATCH", cancel.Runs(CancelBatchCommand).id, "The batch's id");
}

}  // namespace bulkhead
