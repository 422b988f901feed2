#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/listing.h"
#include "cli/terminal/terminal.h"
#include "model/usage.h"

namespace bulkhead {
namespace {

struct TenantOptions {
  // An option for each field of a Quota.
  void AddQuotaTo(Subcommand command) {
    for (int i = 0; i < Quota::descriptor()->field_count(); ++i) {
      const std::string& field = Quota::descriptor()->field(i)->name();
      command.Under("Quota, where 0 is no limit")
          .Option("--" + ReplaceAll(field, "_", "-"), limits[i], "N",
                  "In place of the config's " + field);
    }
  }

  Quota quota() const {
    Quota given;
    for (const auto& [index, limit] : limits) {
      if (limit)
        Quota::GetReflection()->SetUInt32(&given, Quota::descriptor()->field(index), *limit);
    }
    return given;
  }

  std::string path() const { return "/v1/tenants/" + Tenant(name).str(); }

  std::string name;
  std::map<int, std::optional<uint32_t>> limits;
  bool clear_quota = false;
  bool confirmed = false;
  bool json = false;
};

struct ActivityOptions {
  std::optional<std::string> key;
  uint32_t limit = 20;
  bool json = false;
};

struct UsageOptions {
  std::optional<std::string> from;
  std::optional<std::string> to;
  bool all_tenants = false;
  bool csv = false;
  bool json = false;
};

std::string TableOfTenants(const std::vector<TenantInfo>& tenants) {
  std::vector<std::vector<std::string>> rows = {
      {"TENANT", "STATE", "VMS", "VCPUS", "MEMORY MIB", "DISK MIB", "STORED MIB", "QUEUED"}};
  for (const TenantInfo& tenant : tenants) {
    const Quota& limits = tenant.limits();
    rows.push_back({tenant.name(), TenantInfo::State_Name(tenant.state())});
    for (const uint32_t limit :
         {limits.max_vms(), limits.max_vcpus(), limits.max_memory_mib(), limits.max_disk_mib(),
          limits.max_stored_mib(), limits.max_queued()})
      rows.back().push_back(limit > 0 ? std::to_string(limit) : "any");
  }
  return Table(rows);
}

Task<int> CreateTenantCommand(const TenantOptions& options) {
  TenantSpec spec;
  spec.set_name(Tenant(options.name).str());
  *spec.mutable_quota() = options.quota();
  Print(TableOfTenants({co_await Ask<TenantInfo>("POST", "/v1/tenants", ToJson(spec))}));
  Remark(Format("give it a key with `bulkhead key create --tenant {} --role owner`", spec.name()));
  co_return 0;
}

Task<int> ListTenantsCommand(const TenantOptions& options) {
  const auto list = co_await Ask<TenantList>("GET", "/v1/tenants");
  Print(options.json ? ToJson(list) + '\n'
                     : TableOfTenants({list.tenants().begin(), list.tenants().end()}));
  co_return 0;
}

Task<int> UpdateTenantCommand(const TenantOptions& options) {
  TenantUpdate update;
  *update.mutable_quota() = options.quota();
  update.set_clear_quota(options.clear_quota);
  Print(TableOfTenants({co_await Ask<TenantInfo>("PATCH", options.path(), ToJson(update))}));
  co_return 0;
}

template <bool kSuspended>
Task<int> SuspendTenantCommand(const TenantOptions& options) {
  TenantUpdate update;
  update.set_suspended(kSuspended);
  Print(TableOfTenants({co_await Ask<TenantInfo>("PATCH", options.path(), ToJson(update),
                                                 "its sandboxes to pause")}));
  co_return 0;
}

Task<int> DeleteTenantCommand(const TenantOptions& options) {
  if (!options.confirmed) {
    Fail(Code::kInvalidArgument,
         "this deletes all that tenant {} has, its usage and activity too, for good; add --yes",
         Quote(options.name));
  }
  const auto info =
      co_await Ask<TenantInfo>("DELETE", options.path() + "?wait=600", "", "it to be deleted");
  PrintToStderr(Format("Tenant {} is {}.\n", info.name(),
                       info.state() == TenantInfo::DELETED ? "deleted" : "still being deleted"));
  co_return 0;
}

Task<Listed> ListActivity(const ActivityOptions& options) {
  const std::string target =
      "/v1/activity?" + (options.key ? Format("keyId={}&", PercentEncode(*options.key)) : "");
  const auto log =
      co_await AskForPages<ActivityLog>(target, options.limit, &ActivityLog::events_size);
  std::vector<std::vector<std::string>> rows = {{"WHEN", "KEY", "NAME", "DID", "MADE", "NOTE"}};
  for (const ActivityEvent& event : log.events()) {
    const bool is_tool = event.action().starts_with("tool ");
    const std::string as = event.tenant() == event.key_tenant()
                               ? ""
                               : Format("{} as {}", event.key_tenant(), event.tenant());
    rows.push_back(
        {Age(FromTimestamp(event.time())), event.key_id(), event.key_name(),
         Format("{} {}",
                is_tool ? std::string_view(event.action()) : Cut(event.action(), ' ').first,
                event.target()),
         Join(event.made(), " "), std::string(Trim(as + ' ' + event.error()))});
  }
  co_return Listed{ToJson(log), rows};
}

Task<int> UsageCommand(const UsageOptions& options) {
  if (options.csv && options.json)
    Fail(Code::kInvalidArgument, "give --csv or --json, but not both");
  std::string target = Format("/v1/usage?allTenants={}", options.all_tenants);
  if (options.from) target += "&from=" + PercentEncode(*options.from);
  if (options.to) target += "&to=" + PercentEncode(*options.to);
  const auto report = co_await Ask<UsageReport>("GET", target);
  std::vector<std::vector<std::string>> rows = {
      {"DAY", "TENANT", "JOBS", "JOB S", "SANDBOX S", "VCPU S", "GIB S"}};
  for (const DailyUsage& day : report.days()) {
    rows.push_back({day.day(), day.tenant(), std::to_string(day.jobs())});
    for (const double seconds :
         {day.job_seconds(), day.sandbox_seconds(), day.vcpu_seconds(), day.memory_gib_seconds()})
      rows.back().push_back(Format("{:.1f}", seconds));
  }
  Print(options.csv ? ToCsv(report) : options.json ? ToJson(report) + '\n' : Table(rows));
  co_return 0;
}

}  // namespace

void AddTenantCommands(Subcommand root) {
  Subcommand tenant = root.Add("tenant", "Manage tenants, which see nothing of each other");
  const auto add = [&](const char* name, const char* help, Task<int> (*run)(const TenantOptions&)) {
    Subcommand command = tenant.Add(name, help);
    TenantOptions& options = command.Runs(run);
    command.Required("TENANT", options.name, "Its name");
    return std::pair<Subcommand, TenantOptions&>(command, options);
  };
  auto [create, create_options] = add("create", "Create a tenant", CreateTenantCommand);
  create_options.AddQuotaTo(create);
  create.Example({"acme", "--max-vms", "20"});
  Subcommand list = tenant.Add("list", "List tenants, with their quotas");
  list.Flag("--json", list.Runs(ListTenantsCommand).json, "Print JSON");
  auto [update, update_options] = add("update", "Change its quota, at once", UpdateTenantCommand);
  update_options.AddQuotaTo(update);
  update.Flag("--clear-quota", update_options.clear_quota,
              "Let the other limits be the config's again");
  add("suspend", "Refuse its keys, hold its queue and pause its sandboxes",
      SuspendTenantCommand<true>);
  add("resume", "End its suspension", SuspendTenantCommand<false>);
  auto [remove, remove_options] =
      add("delete", "Delete it, with its keys and all that it has", DeleteTenantCommand);
  remove.Flag("--yes", remove_options.confirmed, "Really do it");

  Subcommand activity = root.ForAnyTenant().Add("activity", "Show who changed what, latest first");
  ActivityOptions& activity_options = Lists<ActivityOptions, ListActivity>(activity);
  activity.Option("--key", activity_options.key, "ID", "Only what this key did")
      .Names(Referent::kKey);
  activity.Option("-n,--limit", activity_options.limit, "N", "At most this many (default 20)");
  activity.Flag("--json", activity_options.json, "Print JSON");

  Subcommand usage = root.ForAnyTenant().Add("usage", "Show what was used, by day");
  UsageOptions& usage_options = usage.Runs(UsageCommand);
  usage.Option("--from", usage_options.from, "DAY",
               "The first, such as 2026-12-01 (default: 30 days in all)");
  usage.Option("--to", usage_options.to, "DAY", "The last (default: today, in UTC)");
  usage.Flag("--csv", usage_options.csv, "Print CSV");
  usage.Flag("--json", usage_options.json, "Print JSON");
  usage.Under("For admins").Flag("--all-tenants", usage_options.all_tenants, "Of every tenant");
  usage.Example({"--all-tenants", "--from", "2026-12-01", "--csv"});
}

}  // namespace bulkhead
