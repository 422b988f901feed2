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

struct StatusOptions {
  bool json = false;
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

Task<int> StatusCommand(const StatusOptions& options) {
  const auto pool = co_await Ask<PoolStatus>("GET", "/v1/pool");
  Print(options.json ? ToJson(pool) + '\n' : StatusText(pool));
  co_return 0;
}

}  // namespace

void AddStatusCommand(Subcommand root) {
  Subcommand status = root.Add("status", "Show the queues, the warm pool and the workers");
  status.Flag("--json", status.Runs(StatusCommand).json, "Print JSON");
}

}  // namespace bulkhead
