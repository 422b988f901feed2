#include <fcntl.h>

#include "api/api.h"
#include "api/nats/authority.h"
#include "base/async/combinators.h"
#include "base/io/stop_signals.h"
#include "base/log.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/vmm_option.h"
#include "cli/stack/stack.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "dispatcher/dispatcher.h"
#include "gateway/gateway.h"
#include "model/config.h"
#include "schemas/admin.pb.h"
#include "store/encryption/key_file.h"
#include "tracing/exporter.h"
#include "worker/diagnosis.h"
#include "worker/worker.h"

namespace bulkhead {
namespace {

struct RoleOptions {
  std::string config_file;
  VmmOption vmm;
};

struct UpOptions : RoleOptions {
  std::optional<std::string> listen;
  std::optional<std::string> data;
  std::vector<std::string> resolve;
  std::optional<std::string> upstream_ca;
  bool no_link = false;
  StackPlan plan;
};

Config Configure(const std::string& role, const RoleOptions& options) {
  // Into the environment, so that the roles of a stack get it too.
  for (const auto& [name, value] : options.vmm.AsOverride()) setenv(name.c_str(), value.c_str(), 1);
  Config config = LoadConfig(options.config_file);
  ConfigureLog({.role = role,
                .level = static_cast<LogLevel>(config.log().level()),
                .json = config.log().format() == Config::Log::json});
  return config;
}

// `run` is given what ends at SIGTERM or SIGINT.
Task<int> RunRole(std::string role, const RoleOptions& options,
                  std::function<Task<>(const Config&, Task<>)> run) {
  StopSignals signals;
  const Config config = Configure(role, options);
  std::optional<SpanExporter> spans;
  if (!config.tracing().endpoint().empty()) spans.emplace(config.tracing(), role);
  co_await run(config, Discard(signals.Next()));
  if (spans) co_await spans->Finish();
  co_return 0;
}

template <Task<> (*kRun)(Config)>
Task<> UntilStopped(const Config& config, Task<> stop) {
  co_await Race(kRun(config), std::move(stop));
}

Task<int> ApiCommand(const RoleOptions& options) {
  return RunRole("api", options, UntilStopped<RunApi>);
}

Task<int> DispatcherCommand(const RoleOptions& options) {
  return RunRole("dispatcher", options, UntilStopped<RunDispatcher>);
}

Task<int> GatewayCommand(const RoleOptions& options) {
  return RunRole("gateway", options, UntilStopped<gateway::RunGateway>);
}

Task<int> NatsIssuerCommand(const RoleOptions& options) {
  Print(IssuerFor(Configure("", options).nats()).public_key() + '\n');
  co_return 0;
}

Task<int> KeygenCommand(const RoleOptions& options) {
  const Config config = Configure("", options);
  const Config::Gateway& keys = config.gateway();
  EnsureKeyFile(config.storage().key());
  gateway::EnsureKeys(keys);
  Print(Table({{"For every gateway:", keys.ca_certificate()},
               {"", keys.ca_key()},
               {"", keys.sealing_private_key()},
               {"For every api:", keys.sealing_public_key()},
               {"For every api, dispatcher and worker:", config.storage().key()}}));
  co_return 0;
}

Task<int> WorkerCommand(const RoleOptions& options) {
  return RunRole("worker", options, [](const Config& config, Task<> stop) {
    MakePrivateFolder(config.storage().data_dir());
    return RunWorker(config, std::move(stop));
  });
}

Task<> SuggestGvisor(ApiAccess access) {
  ApiClient api(access);
  PoolStatus pool;
  for (; pool.workers().empty(); co_await Sleep(20ms))
    pool = co_await api.Call<PoolStatus>("GET", "/v1/pool");
  if (std::ranges::count(pool.workers(), "tcg", &WorkerStatus::accelerator) > 0)
    Print(
        "Its VMs are emulated, which is slow. With --vmm gvisor, code runs several times as "
        "fast.\n\n");
}

Task<> PrintSignInLink(ApiAccess api) {
  const char* const step = FindBundledFile("console/index.html") ? "" : ", after ./dev console";
  Print(Format("To sign in to its console{}:\n\n  {}\n\n", step, co_await NewSignInLink(api)));
}

Task<int> UpCommand(const UpOptions& options) {
  const Config config = Configure("up", options);
  StackPlan plan = options.plan;
  plan.config_file = options.config_file;
  if (options.listen) plan.overrides[ConfigVariable("api.listen")] = *options.listen;
  if (options.data) plan.overrides[ConfigVariable("storage.data_dir")] = *options.data;
  if (options.upstream_ca) {
    // Here, where it is the only thing that goes wrong.
    if (!options.upstream_ca->empty()) OpenFile(*options.upstream_ca, O_RDONLY);
    plan.overrides[ConfigVariable("gateway.upstream_ca")] = *options.upstream_ca;
  }
  if (!options.resolve.empty()) {
    plan.overrides[ConfigVariable("gateway.resolve")] =
        Format("{},{}", Join(config.gateway().resolve(), ","), Join(options.resolve, ","));
  }
  Stack stack(std::move(plan));
  const auto serve = [&]() -> Task<> {
    co_await WaitFor("the stack to start", stack.Start());
    Print(Format("Bulkhead is up at {}. For its credentials:\n\n  source {}\n\n", stack.api().url,
                 ShellQuote(stack.folder().env_file().native())));
    if (!options.no_link) co_await Within(5s, Failure(PrintSignInLink(stack.api())));
    co_await Within(5s, Failure(SuggestGvisor(stack.api())));
    co_await Forever();
  };
  StopSignals signals;
  const auto error = co_await Failure(Race(serve(), signals.Next()));
  co_await WaitFor("the stack to save its sandboxes and stop", stack.Stop(10s));
  if (error) throw Error(*error);
  co_return 0;
}

Task<int> PrepareCommand(const RoleOptions& options) {
  StopSignals signals;
  const bool interrupted =
      co_await Race(PrepareBaseTemplate(Configure("", options)), signals.Next()) == 1;
  co_return interrupted ? 130 : 0;
}

Task<int> DoctorCommand(const RoleOptions& options) {
  std::vector<Finding> findings =
      co_await WaitFor("a trial VM", DiagnoseWorker(Configure("", options)));
  for (const char* server : {"nats-server", "redis-server"}) {
    const std::optional<Path> path = FindProgram(server);
    findings.push_back({path ? Finding::kGood : Finding::kBroken, server,
                        path ? path->native() : "Not installed; `bulkhead up` needs it."});
  }
  constexpr std::array kMarks = {"ok", "note", "FAIL"};
  for (const auto& [level, topic, text] : findings) {
    Print(Format("{:<6}{:<14}{}\n", kMarks.at(level), topic, Wrapped(text, 20, TextWidth())));
  }
  co_return std::ranges::count(findings, Finding::kBroken, &Finding::level) > 0 ? 1 : 0;
}

void AddConfigOption(Subcommand& command, RoleOptions& options) {
  command.Option("--config", options.config_file, "FILE", "The TOML configuration")
      .Names(Referent::kFile);
}

void AddConfigured(Subcommand& root, const char* name, const char* help,
                   Task<int> (*run)(const RoleOptions&), bool takes_vmm = false) {
  Subcommand command = root.Add(name, help);
  RoleOptions& options = command.Runs(run);
  AddConfigOption(command, options);
  if (takes_vmm) options.vmm.AddTo(command);
}

}  // namespace

void AddServerCommands(Subcommand root) {
  Subcommand up = root.Add("up", "Run the whole service on this machine, in the foreground");
  UpOptions& options = up.Runs(UpCommand);
  up.Option("--listen", options.listen, "HOST:PORT", "The API's address (default 127.0.0.1:7420)");
  up.Option("--data", options.data, "DIR", "Where to keep state (default ~/.local/share/bulkhead)")
      .Names(Referent::kFolder);
  AddConfigOption(up, options);
  options.vmm.AddTo(up);
  up.Option("--workers", options.plan.workers, "N", "Worker processes (default 1)");
  up.Option("--dispatchers", options.plan.dispatchers, "N", "Dispatcher processes (default 1)");
  up.Option("--pool", options.plan.pool, "N",
            "The fewest ready VMs to keep, in all (default 4 a worker)");

  up.Option("--resolve", options.resolve, "NAME=ADDRESS",
            "Put a name at this address, even a private one, for jobs that allow it");
  up.Option("--upstream-ca", options.upstream_ca, "FILE",
            "More authorities for the gateway to trust")
      .Names(Referent::kFile);
  up.Flag("--no-link", options.no_link, "Print no sign-in link, as where others read the output");
  up.Example({"--listen", "127.0.0.1:8000", "--data", "./state", "--pool", "8"});
  up.Note("Ctrl-C stops it. Its sandboxes are saved, and go on when it next starts.");

  AddConfigured(root, "doctor", "Say how VMs would run here, and why", DoctorCommand,
                /*takes_vmm=*/true);
  AddConfigured(root, "prepare", "Build and snapshot the base template now, not on first use",
                PrepareCommand, /*takes_vmm=*/true);
}

void AddRoleCommands(Subcommand root) {
  AddConfigured(root, "api", "Run an api alone", ApiCommand);
  AddConfigured(root, "dispatcher", "Run a dispatcher alone", DispatcherCommand);
  AddConfigured(root, "gateway", "Run a worker's gateway alone", GatewayCommand);
  AddConfigured(root, "worker", "Run a worker alone", WorkerCommand);
  AddConfigured(root, "keygen", "Make the storage key and the gateways' keys, unless they exist",
                KeygenCommand);
  AddConfigured(root, "nats-issuer", "Print the issuer for a NATS server's auth_callout",
                NatsIssuerCommand);
}

}  // namespace bulkhead
