// How long the console's screens take to load, for a tenant with little and for one with much.
#include <cstdio>

#include "base/async/loop.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/scoreboard.h"
#include "cli/stack/servers.h"
#include "model/config.h"
#include "schemas/sandbox.pb.h"
#include "store/store.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

struct Holdings {
  std::string tenant;
  int jobs;
  int sandboxes;
  int output_kib;
};

// It runs one job and pauses one sandbox. The rest are copies of their records.
Task<> Multiply(Store& store, const Holdings& wanted, const std::string& sandbox_id) {
  const Tenant tenant(wanted.tenant);
  JobRecord job = (co_await store.jobs.records(tenant).Get("first")).value().value;
  for (int i = 1; i < wanted.jobs; ++i) {
    job.mutable_job()->set_id(RandomHex(12));
    co_await store.jobs.records(tenant).Put(job.job().id(), job);
  }
  auto sandboxes = store.sandboxes.records(tenant);
  SandboxRecord sandbox = (co_await sandboxes.Get(sandbox_id)).value().value;
  Bucket<SnapshotRecord> snapshots(store.jetstream, "snapshots_" + wanted.tenant);
  SnapshotRecord snapshot = (co_await snapshots.Before(UINT64_MAX, 1)).at(0).value;
  for (int i = 1; i < wanted.sandboxes; ++i) {
    const std::string id = RandomHex(8);
    snapshot.mutable_snapshot()->set_id(id + "_1");
    snapshot.mutable_snapshot()->set_sandbox_id(id);
    co_await snapshots.Put(id + ".1", snapshot);
    sandbox.mutable_sandbox()->set_id(id);
    sandbox.mutable_sandbox()->set_snapshot_id(id + "_1");
    co_await sandboxes.Put(id, sandbox);
  }
}

// Returns the tenant's key and its real sandbox's id, as an argument of console.mjs.
std::string Fill(RunningStack& stack, Store& store, const Holdings& wanted) {
  const std::string key(Trim(stack.Cli({"key", "create", "--tenant", wanted.tenant}).out));
  const std::map<std::string, std::string> programs = {
      {"first", "print(1)"},
      {"printer", Format("print(('x' * 63 + '\\n') * 16 * {}, end='')", wanted.output_kib)}};
  for (const auto& [id, code] : programs) {
    JobSpec spec = Python(code);
    spec.set_id(id);
    if (stack.Get(stack.Submit(spec, key).id(), 120, key).result().outcome() != Result::EXITED)
      Fail(Code::kInternal, "the job {} failed", id);
  }
  const std::string id = FromJson<Sandbox>(stack.Http("POST", "/v1/sandboxes", "", key).body).id();
  stack.Http("POST", Format("/v1/sandboxes/{}/pause", id), "", key);
  Loop::Run(Multiply(store, wanted, id));
  return Format("{}:{}:{}", wanted.tenant, key, id);
}

}  // namespace

bool BenchConsole() {
  std::puts("The console: from a page's address to its data, painted, in ms");
  RunningStack stack;
  Config config = LoadConfig({});
  config.mutable_nats()->set_url(
      NatsUrl(FromJson<Installation>(ReadFile(stack.data_folder() / "installation.json"))));
  config.mutable_storage()->set_data_dir(stack.data_folder());
  Store store(config);
  Loop::Run(store.Open());

  const Path node = Path(config.storage().cache_dir()) / "clients/node";
  Command browse{.argv = {node / "bin/node", BENCH_CONSOLE, Fill(stack, store, {"usual", 20, 5, 1}),
                          Fill(stack, store, {"large", 10'000, 1000, 4096})},
                 .environment = CleanEnvironment()};
  browse.environment["NODE_PATH"] = node / "node_modules";
  browse.environment["BULKHEAD_URL"] = stack.variable("BULKHEAD_URL");
  const ProcessOutput output = Loop::Run(Capture(browse));
  if (!output.status.ok()) Fail(Code::kInternal, "console.mjs failed: {}", output.err);

  double worst = 0;
  for (const std::string_view line : Split(Trim(output.out), '\n')) {
    const std::vector<std::string_view> cells = Split(line, '\t');
    const double usual = ParseNumber<double>(cells.at(1)).value();
    const double large = ParseNumber<double>(cells.at(2)).value();
    std::puts(Format("  {:<16} usual {:5.0f}   large {:5.0f}   ratio {:.2f}", cells[0], usual,
                     large, large / usual)
                  .c_str());
    worst = std::max(worst, large / usual);
  }
  return Score("The console's worst screen, large / usual", worst, AtMost(2));
}

}  // namespace bulkhead
