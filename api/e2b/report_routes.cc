// A sandbox's metrics and logs.
#include "api/client/workspace.h"
#include "api/e2b/routes.h"
#include "schemas/e2b_control.pb.h"

namespace bulkhead::e2b {
namespace {

using google::protobuf::Timestamp;

constexpr std::array<std::string_view, 4> kLevels = {"debug", "info", "warn", "error"};

Metric ToMetric(const Usage& usage) {
  Metric metric;
  *metric.mutable_timestamp() = usage.at();
  metric.set_timestamp_unix(static_cast<double>(usage.at().seconds()));
  metric.set_cpu_count(usage.cpus());
  metric.set_cpu_used_pct(usage.cpu_percent());
  metric.set_mem_used(usage.memory_used());
  metric.set_mem_total(usage.memory_total());
  metric.set_mem_cache(usage.memory_cached());
  metric.set_disk_used(usage.disk_used());
  metric.set_disk_total(usage.disk_total());
  return metric;
}

Task<HttpResponse> GetMetrics(Call& call) {
  const uint64_t start = call.Number("start", 0);
  const uint64_t end = call.Number("end", UINT64_MAX);
  const UsageList usage =
      co_await ReadUsage(call.system.sandboxes, call.SandboxInPath(), call.http.memory());
  std::vector<Metric> metrics;
  for (const Usage& sample : usage.samples()) {
    const int64_t second = sample.at().seconds();
    if (std::cmp_greater_equal(second, start) && std::cmp_less_equal(second, end))
      metrics.push_back(ToMetric(sample));
  }
  co_return ArrayResponse(200, metrics);
}

// Those that are paused, gone or slow to answer are left out.
Task<HttpResponse> GetLatestMetrics(Call& call) {
  const std::string list = call.Text("sandbox_ids").value_or("");
  const std::vector<std::string_view> ids = Split(list, ',');
  if (ids.size() > 100) Fail(Code::kInvalidArgument, "`sandbox_ids` names at most 100");
  LatestMetrics latest;
  const auto read = [&](SandboxId id) -> Task<> {
    const UsageList usage =
        co_await ReadUsage(call.system.sandboxes, {call.caller.tenant, id}, call.http.memory());
    if (!usage.samples().empty())
      (*latest.mutable_sandboxes())[id.str()] = ToMetric(*usage.samples().rbegin());
  };
  std::vector<Task<>> reads;
  for (const std::string_view id : ids) {
    if (!id.empty()) reads.push_back(Discard(Failure(Within(10s, read(SandboxId(id))))));
  }
  co_await All(std::move(reads));
  co_return co_await Reply(200, std::move(latest));
}

// Nothing keeps a log for a sandbox, so it is put together from what is known of one.
class SandboxLog {
 public:
  explicit SandboxLog(MemoryAccount account) : memory_(std::move(account)) {}

  Task<> Gather(Call& call) {
    const SandboxKey key = call.SandboxInPath();
    const Sandbox sandbox = co_await call.system.sandboxes.Get(key);
    Add(sandbox.created_at(), "info", "Sandbox created");
    if (sandbox.has_recovery())
      Add(sandbox.recovery().at(), "error", "Sandbox lost its VM: " + sandbox.recovery().cause());
    co_await AddDenials(call.system.store.audit, key);
    if (sandbox.state() != Sandbox::RUNNING) co_return;
    guest::Request request;
    request.set_list_processes(true);
    WorkerAnswer way = co_await call.system.sandboxes.ReachAgent(key, Approach::kLook);
    const ProcessList list = co_await CollectProcesses(
        co_await AgentCall::Start(std::move(way), request, call.http.memory()), memory_);
    for (const ProcessInfo& process : list.processes()) AddProcess(process);
  }

  // From `cursor`, in Unix milliseconds, towards the present or the past.
  std::vector<SandboxLogEntry> Select(const Call& call, std::optional<uint64_t> cursor,
                                      bool backward) const {
    const auto* const least = std::ranges::find(kLevels, call.Text("level").value_or("debug"));
    if (least == kLevels.end())
      Fail(Code::kInvalidArgument, "`level` must be one of {}", Join(kLevels, ", "));
    const std::string search = call.Text("search").value_or("");
    std::vector<SandboxLogEntry> chosen;
    for (const auto& [millisecond, entry] : entries_) {
      const bool reached = !cursor || (backward ? millisecond <= *cursor : millisecond >= *cursor);
      if (reached && std::ranges::find(kLevels, entry.level()) >= least &&
          entry.message().find(search) != std::string::npos) {
        chosen.push_back(entry);
      }
    }
    if (backward) std::ranges::reverse(chosen);
    chosen.resize(std::min<uint64_t>(chosen.size(), call.Number("limit", 1000)));
    return chosen;
  }

 private:
  SandboxLogEntry& Add(const Timestamp& time, const std::string& level, std::string message) {
    const uint64_t millisecond =
        static_cast<uint64_t>(time.seconds()) * 1000 + time.nanos() / 1'000'000;
    SandboxLogEntry& entry = entries_.emplace(millisecond, SandboxLogEntry())->second;
    *entry.mutable_timestamp() = time;
    entry.set_level(level);
    entry.set_message(std::move(message));
    return entry;
  }

  void AddProcess(const ProcessInfo& process) {
    const std::string pid = std::to_string(process.pid());
    auto& fields =
        *Add(process.started_at(), "info", "Process started: " + Join(process.command(), " "))
             .mutable_fields();
    fields["pid"] = pid;
    fields["user"] = process.user();
    if (process.running()) return;
    const std::string end = Format("Process ended with code {}", process.exit_code());
    (*Add(process.ended_at(), "info", end).mutable_fields())["pid"] = pid;
  }

  Task<> AddDenials(AuditLogs& audit, const SandboxKey& key) {
    constexpr int kMostPages = 10;
    AuditLogs::Query query{.sandbox = JobId(key.id.str()), .denied_only = true};
    for (int page = 0; page < kMostPages; ++page) {
      const AuditLog log = co_await audit.Read(key.tenant, query);
      for (const AuditEvent& event : log.events())
        Add(event.time(), "warn", "Egress denied: " + event.detail());
      query.from = ParseNumber<uint64_t>(log.next_page_token()).value_or(0);
      if (query.from == 0) break;
    }
  }

  AnswerMemory memory_;
  std::multimap<uint64_t, SandboxLogEntry> entries_;
};

Task<HttpResponse> GetLogs(Call& call) {
  SandboxLog log(call.http.memory());
  co_await log.Gather(call);
  SandboxLogs logs;
  for (const SandboxLogEntry& entry : log.Select(call, call.Number("start", 0), false)) {
    *logs.add_log_entries() = entry;
    SandboxLogs::Line& line = *logs.add_logs();
    *line.mutable_timestamp() = entry.timestamp();
    line.set_line(ToJson(entry));
  }
  co_return co_await Reply(200, std::move(logs));
}

Task<HttpResponse> GetLogsV2(Call& call) {
  const std::string direction = call.Text("direction").value_or("forward");
  if (direction != "forward" && direction != "backward")
    Fail(Code::kInvalidArgument, "`direction` is {}; it must be forward or backward",
         Quote(direction));
  SandboxLog log(call.http.memory());
  co_await log.Gather(call);
  const auto cursor = call.Text("cursor") ? std::optional(call.Number("cursor", 0)) : std::nullopt;
  SandboxLogsV2 logs;
  for (SandboxLogEntry& entry : log.Select(call, cursor, direction == "backward"))
    *logs.add_logs() = std::move(entry);
  co_return co_await Reply(200, std::move(logs));
}

}  // namespace

void AddReportRoutes(Routes& routes) {
  routes.Add("GET", "/sandboxes/metrics", GetLatestMetrics);
  routes.Add("GET", "/sandboxes/{id}/metrics", GetMetrics);
  routes.Add("GET", "/sandboxes/{id}/logs", GetLogs);
  routes.Add("GET", "/v2/sandboxes/{id}/logs", GetLogsV2);
}

}  // namespace bulkhead::e2b
