// How use is counted and reported. All of this is pure.
#pragma once

#include <map>

#include "base/clock.h"
#include "model/names.h"
#include "model/resources.h"
#include "schemas/store.pb.h"
#include "schemas/tenant.pb.h"

namespace bulkhead {

using Day = std::chrono::sys_days;

constexpr std::chrono::days kUsageKept{400};

inline Day DayOf(WallTime time) { return std::chrono::floor<std::chrono::days>(time); }
// "2026-12-31". Parsing throws kInvalidArgument.
std::string ToString(Day day);
Day ParseDay(std::string_view text);

void Add(DailyUsage& total, const DailyUsage& more);
// Of a finished job. Only its last attempt counts.
DailyUsage UsageOf(const JobRecord& record);

// A cell that a spreadsheet would not take for text has an apostrophe before it.
std::string ToCsv(const UsageReport& report);

// Adds up the time of one worker's sandboxes and builds.
class UsageMeter {
 public:
  struct Reading {
    Tenant tenant;
    Day day;
    DailyUsage total;
  };

  // A size without memory is no VM.
  void NoteChange(const Tenant& tenant, const Resources& from, const Resources& to, WallTime now);
  // The totals that have grown since they were last marked as stored.
  std::vector<Reading> Unstored(WallTime now);
  void MarkStored(const Reading& reading);
  // What it has counted so far.
  void Forget(const Tenant& tenant);

 private:
  struct Account {
    void Advance(WallTime now);

    uint32_t vms = 0;
    Resources size;
    WallTime since;
    std::map<Day, DailyUsage> days;
    std::map<Day, double> stored_seconds;
  };

  std::map<Tenant, Account> accounts_;
};

}  // namespace bulkhead
