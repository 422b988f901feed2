#include "cli/commands/batch.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/json/splice.h"
#include "base/json/writer.h"
#include "base/text/text.h"
#include "cli/commands/json_lines.h"
#include "cli/terminal/terminal.h"
#include "model/batch_spec.h"
#include "model/job_spec.h"

namespace bulkhead {
namespace {

using Lines = std::span<const BatchFile::Line>;

// As many as one batch takes.
Lines NextLines(Lines rest) {
  size_t count = 0;
  for (uint64_t bytes = 2 * kMaxRequestBytes; count < std::min<size_t>(rest.size(), kMostBatchJobs);
       ++count) {
    bytes += rest[count].json.size() + 1;
    if (bytes > kMaxBatchBytes && count > 0) break;
  }
  return rest.first(count);
}

std::string RequestFor(const BatchSpec& head, Lines lines) {
  std::string jobs;
  for (const BatchFile::Line& line : lines) (jobs += jobs.empty() ? "" : ",") += line.json;
  JsonValue rest = JsonValue::parse(ToJson(head));
  std::map<std::string, std::string> members;
  for (const auto& [name, value] : rest.items()) members[name] = WriteJson(value);
  members["jobs"] = '[' + jobs + ']';
  return SpliceJsonObject(members);
}

Task<Batch> SubmitWhenThereIsRoom(ApiClient& api, std::string request) {
  const WaitNotice notice("the server to take the batch");
  for (bool said_so = false;; co_await Sleep(1s)) {
    try {
      co_return co_await Retry([&] { return api.Call<Batch>("POST", "/v1/batches", request); }, 1s);
    } catch (const Error& error) {
      if (error.code() != Code::kExhausted) throw;
      if (!std::exchange(said_so, true)) Complain(Format("waiting, since {}", error.what()));
    }
  }
}

Task<> PrintQueued(ApiClient& api, const Batch& batch, Lines lines, bool as_json) {
  Job job;
  job.set_state(Job::QUEUED);
  job.set_batch_id(batch.id());
  *job.mutable_submitted_at() = batch.submitted_at();
  std::string text;
  for (uint32_t index = 0; index < lines.size(); ++index) {
    const std::string& chosen = lines[index].chosen_id;
    job.set_id(chosen.empty() ? BatchPosition{BatchId(batch.id()), index}.job_id().str() : chosen);
    // One with an id of its own may have been submitted before.
    text += !as_json ? job.id() : ToJson(chosen.empty() ? job : co_await api.GetJob(chosen));
    text += '\n';
  }
  Print(text);
}

}  // namespace

BatchFile BatchFile::Parse(std::string_view text, std::string name) {
  BatchFile file{std::move(name)};
  ForEachJsonLine(text, file.name, "jobs", [&](std::string_view line, size_t number) {
    const std::optional<JobId> id = ChosenId(FromJson<JobSpec>(line));
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);  // Of a file that was appended.
    file.lines.push_back({number, std::string(line), id ? id->str() : ""});
  });
  return file;
}

std::string BatchFile::WithLineNumbers(std::string_view message, size_t first) const {
  std::vector<std::string> reworded;
  for (const std::string_view line : Split(message, '\n')) {
    const auto [place, problem] = Cut(line, ']');
    const std::optional<size_t> index =
        place.starts_with("jobs[") ? ParseNumber<size_t>(Cut(place, '[').second) : std::nullopt;
    reworded.push_back(index && first + *index < lines.size()
                           ? Format("{}, line {}{}", name, lines[first + *index].number, problem)
                           : std::string(line));
  }
  return Join(reworded, "\n");
}

Task<> SubmitBatch(ApiClient& api, const BatchFile& file, BatchSpec head, BatchOutput output) {
  const std::string key = head.idempotency_key().empty() ? RandomHex(12) : head.idempotency_key();
  std::vector<Batch> batches;
  for (size_t first = 0; first < file.lines.size(); first += batches.back().total()) {
    head.set_idempotency_key(first == 0 ? key : Format("{} from {}", key, first));
    const auto lines = NextLines(std::span(file.lines).subspan(first));
    try {
      batches.push_back(co_await SubmitWhenThereIsRoom(api, RequestFor(head, lines)));
    } catch (const Error& error) {
      Fail(error.code(), "{}{}", file.WithLineNumbers(error.what(), first),
           first == 0 ? ""
                      : Format("\nThat holds from line {} on. The lines before it were submitted.",
                               lines.front().number));
    }
    Remark(Format("submitted as batch {}", batches.back().id()));
    if (!output.wait) co_await PrintQueued(api, batches.back(), lines, output.json);
  }
  if (!output.wait) co_return;
  WaitNotice notice("the first job to finish");
  ProgressBar finished("Finished", file.lines.size());
  for (const Batch& batch : batches) {
    co_await api.ReadResults(batch.id(), 0, /*follow=*/true, [&](std::string_view job) {
      notice.Withdraw();
      Print(Format("{}\n", job));
      finished.Advance();
    });
  }
}

}  // namespace bulkhead
