#include "model/usage.h"

#include <regex>

#include "base/error.h"
#include "base/messages.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

DailyUsage UsageOfVms(const Resources& size, double seconds) {
  DailyUsage usage;
  usage.set_vcpu_seconds(size.vcpus * seconds);
  usage.set_memory_gib_seconds(size.memory_mib / 1024.0 * seconds);
  return usage;
}

// A name needs no quotes, but may look like a formula, a number, a date or a truth value.
std::string AsTextCell(const Tenant& tenant) {
  static const std::regex other(
      R"([-\d].*|true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*-?\d[-\d]*)",
      std::regex::icase);
  return (std::regex_match(tenant.str(), other) ? "'" : "") + tenant.str();
}

}  // namespace

std::string ToString(Day day) {
  const std::chrono::year_month_day date(day);
  return Format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

Day ParseDay(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '-');
  const auto part = [&](size_t i) {
    return parts.size() == 3 ? ParseNumber<int16_t>(parts[i]).value_or(0) : 0;
  };
  const std::chrono::year_month_day date = std::chrono::year(part(0)) / part(1) / part(2);
  if (!date.ok() || ToString(Day(date)) != text)
    Fail(Code::kInvalidArgument, "{} is not a day such as 2026-12-31", Quote(text));
  return date;
}

void Add(DailyUsage& total, const DailyUsage& more) {
  total.set_jobs(total.jobs() + more.jobs());
  total.set_job_seconds(total.job_seconds() + more.job_seconds());
  total.set_sandbox_seconds(total.sandbox_seconds() + more.sandbox_seconds());
  total.set_vcpu_seconds(total.vcpu_seconds() + more.vcpu_seconds());
  total.set_memory_gib_seconds(total.memory_gib_seconds() + more.memory_gib_seconds());
}

DailyUsage UsageOf(const JobRecord& record) {
  const Timings& timings = record.job().result().timings();
  const double seconds = (timings.run_ms() + timings.collect_ms()) / 1000;
  DailyUsage usage = UsageOfVms(SizeOf(record.size()), seconds);
  usage.set_jobs(1);
  usage.set_job_seconds(seconds);
  return usage;
}

std::string ToCsv(const UsageReport& report) {
  std::string csv =
      "day,tenant,jobs,job_seconds,sandbox_seconds,vcpu_seconds,memory_gib_seconds\r\n";
  for (const DailyUsage& each : report.days()) {
    csv += Format("{},{},{},{:.3f},{:.3f},{:.3f},{:.3f}\r\n", each.day(),
                  AsTextCell(Tenant(each.tenant())), each.jobs(), each.job_seconds(),
                  each.sandbox_seconds(), each.vcpu_seconds(), each.memory_gib_seconds());
  }
  return csv;
}

void UsageMeter::Account::Advance(WallTime now) {
  while (vms > 0 && since < now) {
    const Day day = DayOf(since);
    const WallTime until = std::min<WallTime>(now, day + std::chrono::days(1));
    DailyUsage more = UsageOfVms(size, Seconds(until - since));
    more.set_sandbox_seconds(vms * Seconds(until - since));
    Add(days[day], more);
    since = until;
  }
  since = now;
}

void UsageMeter::NoteChange(const Tenant& tenant, const Resources& from, const Resources& to,
                            WallTime now) {
  if (from.memory_mib == 0 && to.memory_mib == 0) return;
  Account& account = accounts_[tenant];
  account.Advance(now);
  account.vms = account.vms - (from.memory_mib > 0 ? 1 : 0) + (to.memory_mib > 0 ? 1 : 0);
  account.size = account.size - from + to;
}

std::vector<UsageMeter::Reading> UsageMeter::Unstored(WallTime now) {
  std::vector<Reading> readings;
  for (auto& [tenant, account] : accounts_) {
    account.Advance(now);
    std::erase_if(account.days, [&](const auto& entry) {
      const auto& [day, total] = entry;
      const bool is_stored = total.sandbox_seconds() == account.stored_seconds[day];
      if (!is_stored) readings.push_back({tenant, day, total});
      return is_stored && day < DayOf(now - 24h) && account.stored_seconds.erase(day) > 0;
    });
  }
  return readings;
}

void UsageMeter::MarkStored(const Reading& reading) {
  Account& account = accounts_[reading.tenant];
  if (account.days.contains(reading.day))
    account.stored_seconds[reading.day] = reading.total.sandbox_seconds();
}

void UsageMeter::Forget(const Tenant& tenant) {
  if (!accounts_.contains(tenant)) return;
  accounts_[tenant].days.clear();
  accounts_[tenant].stored_seconds.clear();
}

}  // namespace bulkhead
