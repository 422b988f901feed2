#include "base/text/format.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/terminal/terminal.h"
#include "schemas/admin.pb.h"

namespace bulkhead {
namespace {

using std::to_string;

struct ListOptions {
  bool json = false;
};

struct NewKeyOptions : ListOptions {
  std::string tenant;
  std::string name;
  bool admin = false;
};

struct RevokeOptions {
  std::string id;
};

// "3/8", or "3" where there is no limit.
std::string Fraction(uint64_t used, uint64_t limit) {
  return limit > 0 ? Format("{}/{}", used, limit) : to_string(used);
}

std::string QueuesTable(const PoolStatus& pool) {
  std::vector<std::vector<std::string>> rows = {
      {"QUEUE", "UNFINISHED", "LIMIT", "VMS", "VCPUS", "MEMORY MIB", "DISK MIB"}};
  for (const QueueStatus& queue : pool.queues()) {
    rows.push_back({queue.tenant(), to_string(queue.unfinished()), to_string(queue.limit()),
                    Fraction(queue.vms(), queue.max_vms()),
                    Fraction(queue.used().vcpus(), queue.quota().vcpus()),
                    Fraction(queue.used().memory_mib(), queue.quota().memory_mib()),
                    Fraction(queue.used().disk_mib(), queue.quota().disk_mib())});
  }
  return Table(rows);
}

std::string PoolsTable(const PoolStatus& pool) {
  std::vector<std::vector<std::string>> rows = {
      {"POOL", "READY", "TARGET", "VCPUS", "MEMORY MIB", "DISK MIB"}};
  for (const TemplateStatus& each : pool.templates()) {
    const std::string name =
        each.version().empty() ? each.name()
                               : Format("{}/{}@{:.12}", each.tenant(), each.name(), each.version());
    rows.push_back({name, to_string(each.ready()), to_string(each.target()),
                    to_string(each.size().vcpus()), to_string(each.size().memory_mib()),
                    to_string(each.size().disk_mib())});
  }
  return Table(rows);
}

std::string WorkersTable(const PoolStatus& pool) {
  std::vector<std::vector<std::string>> rows = {{"WORKER", "VMM", "JOBS", "SANDBOXES", "FREE",
                                                 "VCPUS", "MEMORY MIB", "DISK MIB", "OVERCOMMIT"}};
  for (const WorkerStatus& worker : pool.workers()) {
    const Size& used = worker.used();
    const Size& capacity = worker.capacity();
    rows.push_back(
        {worker.name(), Format("{} ({})", worker.vmm(), worker.accelerator()),
         to_string(worker.running()), to_string(worker.sandboxes()),
         worker.draining() ? "draining" : to_string(worker.free()),
         Fraction(used.vcpus(), capacity.vcpus()),
         Fraction(used.memory_mib(), capacity.memory_mib()),
         Fraction(used.disk_mib(), capacity.disk_mib()),
         Format("cpu {}x, disk {}x", worker.cpu_overcommit(), worker.disk_overcommit())});
  }
  return Table(rows);
}

std::string StatusText(const PoolStatus& pool) {
  return Format("{}\n{}\n{}", QueuesTable(pool), PoolsTable(pool), WorkersTable(pool));
}

Task<int> StatusCommand(const ListOptions& options) {
  const auto pool = co_await Ask<PoolStatus>("GET", "/v1/pool");
  Print(options.json ? ToJson(pool) + '\n' : StatusText(pool));
  co_return 0;
}

Task<int> CreateKeyCommand(const NewKeyOptions& options) {
  ApiKey wanted;
  wanted.set_tenant(ToValidUtf8(options.tenant));
  wanted.set_name(ToValidUtf8(options.name));
  wanted.set_admin(options.admin);
  const auto key = co_await Ask<ApiKey>("POST", "/v1/keys", ToJson(wanted));
  PrintToStderr(
      Format("Key {} of tenant {}. It is shown only this once.\n", key.id(), key.tenant()));
  Print((options.json ? ToJson(key) : key.key()) + '\n');
  co_return 0;
}

Task<int> ListKeysCommand(const ListOptions& options) {
  const auto list = co_await Ask<ApiKeyList>("GET", "/v1/keys");
  std::vector<std::vector<std::string>> rows = {{"ID", "TENANT", "ADMIN", "CREATED", "NAME"}};
  for (const ApiKey& key : list.keys()) {
    rows.push_back({key.id(), key.tenant(), key.admin() ? "yes" : "no",
                    Age(FromTimestamp(key.created_at())), key.name()});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  co_return 0;
}

Task<int> RevokeKeyCommand(const RevokeOptions& options) {
  // Given a whole key, send its id alone: a URL may be logged.
  const auto parts = Split(options.id, '_');
  const std::string path = "/v1/keys/" + PercentEncode(parts.size() == 3 ? parts[1] : options.id);
  const auto key = co_await Ask<ApiKey>("DELETE", path);
  PrintToStderr(Format("Revoked key {} of tenant {}.\n", key.id(), key.tenant()));
  co_return 0;
}

}  // namespace

void AddAdminCommands(Subcommand root) {
  Subcommand status = root.Add("status", "Show the queues, the warm pool and the workers");
  status.Flag("--json", status.Runs(StatusCommand).json, "Print JSON");

  Subcommand key = root.Add("key", "Manage API keys");
  Subcommand create = key.Add("create", "Make a key, and its tenant if that is new");
  NewKeyOptions& options = create.Runs(CreateKeyCommand);
  create.Option("tenant,--tenant", options.tenant, "TENANT",
                "Whose key it is (default: your tenant)");
  create.Option("--name", options.name, "TEXT", "What it is for");
  create.Flag("--admin", options.admin, "Let it manage keys");
  create.Flag("--json", options.json, "Print JSON");
  create.Example({"--tenant", "acme", "--name", "nightly tests"});

  Subcommand list = key.Add("list", "List the keys that work");
  list.Flag("--json", list.Runs(ListKeysCommand).json, "Print JSON");
  Subcommand revoke = key.Add("revoke", "Make a key stop working, at once");
  revoke.Required("KEY", revoke.Runs(RevokeKeyCommand).id, "The key's id, or the key")
      .Names(Referent::kKey);
}

}  // namespace bulkhead
