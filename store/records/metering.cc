#include "store/records/metering.h"

#include "base/messages.h"
#include "base/text/text.h"
#include "model/job_state.h"

namespace bulkhead {

Task<JobLedger> Metering::CountJobs(const Tenant& tenant) {
  constexpr int kRecordsPerWrite = 1000;
  Bucket<JobRecord> records = jobs_.records(tenant);
  for (;;) {
    auto [counted, revision] = co_await ledger(tenant).GetOrEmpty("jobs");
    auto& days = *counted.mutable_days();
    int read = 0;
    for (; read < kRecordsPerWrite; ++read) {
      // A record that changes comes again, and one that has finished never changes.
      const std::optional<StoredJob> job = co_await records.Next(counted.revision());
      if (!job) break;
      counted.set_revision(job->revision);
      if (IsFinished(job->value))
        Add(days[ToString(DayOf(FromTimestamp(job->value.job().finished_at())))],
            UsageOf(job->value));
    }
    const std::string oldest = ToString(DayOf(WallNow()) - kUsageKept);
    for (auto day = days.begin(); day != days.end();)
      day = day->first < oldest ? days.erase(day) : std::next(day);
    // What was counted is true even if another was quicker to store it, or the disk is full.
    const bool is_all = read < kRecordsPerWrite;
    const auto error = read > 0 ? co_await Failure(ledger(tenant).TryPut("jobs", counted, revision))
                                : std::nullopt;
    if (is_all) co_return counted;
    if (error) throw Error(*error);
  }
}

Task<> Metering::Report(const std::string& meter, const UsageMeter::Reading& reading) {
  Bucket<MachineLedger> days = machines(reading.tenant);
  const std::string key = "day." + ToString(reading.day);
  const std::function<bool(MachineLedger&)> report = [&](MachineLedger& day) {
    (*day.mutable_by_meter())[meter] = reading.total;
    return true;
  };
  co_await days.Update(key, co_await days.GetOrEmpty(key), report);
}

Task<UsageReport> Metering::Read(const Tenant& tenant, Day from, Day to) {
  std::map<std::string, DailyUsage> days;
  const JobLedger jobs = co_await CountJobs(tenant);
  for (const auto& [day, usage] : jobs.days()) Add(days[day], usage);
  for (const std::string& key : co_await machines(tenant).Keys()) {
    const auto [kind, day] = Cut(key, '.');
    if (kind != "day" || day < ToString(from) || day > ToString(to)) continue;
    const auto stored = co_await machines(tenant).GetOrEmpty(key);
    for (const auto& [meter, usage] : stored->by_meter()) Add(days[std::string(day)], usage);
  }
  UsageReport report;
  for (auto& [day, usage] : days) {
    if (day < ToString(from) || day > ToString(to)) continue;
    usage.set_day(day);
    usage.set_tenant(tenant.str());
    *report.add_days() = std::move(usage);
  }
  co_return report;
}

}  // namespace bulkhead
