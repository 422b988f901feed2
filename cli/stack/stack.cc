#include "cli/stack/stack.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/text/text.h"
#include "cli/stack/servers.h"
#include "cli/stack/watchdogs.h"
#include "gateway/gateway.h"
#include "model/config.h"
#include "warmpool/sizing.h"
#include "worker/backends/jail/cgroups.h"
#include "worker/worker.h"

namespace bulkhead {
namespace {

constexpr int kMonitorListenerFd = 3;
constexpr int kListenerFd = 4;

std::string UrlOf(const Fd& listener) {
  Endpoint endpoint = LocalEndpoint(listener);
  if (endpoint.host == "0.0.0.0" || endpoint.host == "::") endpoint.host = "127.0.0.1";
  return "http://" + endpoint.ToString();
}

Fd ListenForApi(const std::string& address) {
  try {
    return Listen(address);
  } catch (const Error& error) {
    Fail(error.code(),
         "{}; choose another address with --listen, such as 127.0.0.1:0 for any free port",
         error.what());
  }
}

Task<> StopAll(std::list<Service>& services, Duration grace) {
  std::vector<Task<>> stops;
  for (Service& service : services) stops.push_back(service.Stop(grace));
  return All(std::move(stops));
}

Task<> AwaitLastDescendant() {
  for (siginfo_t child{}; waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;)
    co_await Sleep(2ms);
}

}  // namespace

Stack::Stack(StackPlan plan)
    : plan_(std::move(plan)),
      config_(LoadConfig(plan_.config_file, plan_.overrides)),
      folder_(config_.storage().data_dir()) {
  if (plan_.workers == 0 || plan_.dispatchers == 0) {
    Fail(Code::kInvalidArgument, "a stack needs at least one worker and one dispatcher");
  }
}

Task<> Stack::Start() {
  // The VMs of a worker that dies become ours, so that we reap them and can wait for them.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (config_.jail().cgroup().empty()) SettleInDelegatedCgroup();
  lock_ = co_await folder_.Lock();
  RemoveTree(folder_.env_file());
  installation_ = folder_.LoadInstallation(config_.storage().key());
  // We hold the listeners, so an address never changes and a client waits out a role's restart.
  Fd api_listener = ListenForApi(config_.api().listen());
  api_ = {ApiUrl(config_, LocalEndpoint(api_listener)),
          config_.api().admin_key().empty() ? installation_.api_key() : config_.api().admin_key()};

  if (plan_.gateways) gateway::EnsureKeys(config_.gateway());
  co_await StartServers();
  co_await PrepareBaseTemplate(config_);
  StartRoles(std::move(api_listener));
  for (const auto* services : {&workers_, &roles_}) {
    for (const Service& role : *services)
      co_await WithDeadline(2min, "starting " + role.name(), AwaitReady(role));
  }

  client_variables_.merge(ClientVariables(config_, api_));
  folder_.WriteEnv(client_variables_);
}

Task<> Stack::Stop(Duration grace) {
  if (!lock_) co_return;
  RemoveTree(folder_.env_file());
  supervisors_.Cancel();
  // Workers pause their sandboxes, and the jobs that they finish need the other roles.
  co_await StopAll(workers_, 5min);
  co_await StopAll(roles_, 5min);
  co_await StopAll(servers_, grace);
  co_await Within(5s, AwaitLastDescendant());
  RemoveTree(folder_.path() / "processes");
}

// Unless the config names servers that are run elsewhere.
Task<> Stack::StartServers() {
  client_variables_["NATS_URL"] =
      config_.nats().has_url() ? config_.nats().url() : NatsClientUrl(installation_);
  if (!config_.nats().has_url()) {
    plan_.overrides[ConfigVariable("nats.url")] = NatsUrl(installation_);
    plan_.overrides[ConfigVariable("nats.system_url")] = NatsSystemUrl(installation_);
    Command command = co_await NatsCommand(folder_, installation_, config_.nats().sync());
    Supervise(servers_.emplace_back("nats", std::move(command)),
              [this] { return WatchNats(NatsSystemUrl(installation_), folder_.jetstream()); });
  }
  if (!config_.redis().has_url()) {
    plan_.overrides[ConfigVariable("redis.url")] = RedisUrl(installation_);
    Supervise(servers_.emplace_back("redis", RedisCommand(folder_, installation_)),
              [this] { return WatchRedis(RedisUrl(installation_)); });
  }
}

void Stack::StartRoles(Fd api_listener) {
  const Config::Worker share = WithHostShare(config_.worker(), ThisHost(), plan_.workers);
  for (uint32_t i = 0; i < plan_.workers; ++i) {
    const std::string name = Format("worker-{}", i + 1);
    // The first workers take what does not divide evenly.
    const uint32_t slots = plan_.pool
                               ? *plan_.pool / plan_.workers + (i < *plan_.pool % plan_.workers)
                               : config_.pool().min_ready();
    Fd listener = Listen(config_.worker().listen());
    listener_urls_.push_back(UrlOf(listener));
    StartRole("worker", name,
              {{"gateway.socket", GatewaySocket(i)},
               {"worker.listen", Format("fd:{}", kListenerFd)},
               {"worker.name", share.name().empty() ? name : Format("{}-{}", share.name(), i + 1)},
               {"worker.memory_mib", std::to_string(share.memory_mib())},
               {"worker.cores", std::to_string(share.cores())},
               {"worker.max_jobs", std::to_string(share.max_jobs())},
               // All of them stop together, so there is nobody to drain to.
               {"worker.drain_timeout_ms",
                std::to_string(share.has_drain_timeout_ms() ? share.drain_timeout_ms() : 0)},
               {"pool.min_ready", std::to_string(slots)}},
              std::move(listener));
  }
  listener_urls_.push_back(UrlOf(api_listener));
  StartRole("api", "api",
            {{"api.listen", Format("fd:{}", kListenerFd)}, {"api.admin_key", api_.key}},
            std::move(api_listener));
  for (uint32_t i = 0; i < plan_.dispatchers; ++i)
    StartRole("dispatcher", Format("dispatcher-{}", i + 1), {});
  if (plan_.gateways) StartGateways();
}

// Last, so that they can be told the address of every role, which no guest may reach.
void Stack::StartGateways() {
  const auto& configured = config_.gateway().control_plane();
  std::vector<std::string> control_plane(configured.begin(), configured.end());
  const auto protect = [&](const std::string& url) {
    control_plane.push_back(Url::Parse(url, "http", 80).endpoint.ToString());
  };
  std::ranges::for_each(listener_urls_, protect);
  for (const auto* services : {&workers_, &roles_}) {
    for (const Service& role : *services) protect(role.monitor_url());
  }
  std::vector<Fd> monitors(plan_.workers);
  for (Fd& monitor : monitors) protect(UrlOf(monitor = Listen("127.0.0.1:0")));
  for (uint32_t i = 0; i < plan_.workers; ++i) {
    StartRole(
        "gateway", Format("gateway-{}", i + 1),
        {{"gateway.socket", GatewaySocket(i)}, {"gateway.control_plane", Join(control_plane, ",")}},
        {}, std::move(monitors[i]));
  }
}

Path Stack::GatewaySocket(uint32_t worker) const {
  return Format("{}-{}", config_.gateway().socket(), worker + 1);
}

// `settings` are by config key. A `listener` is passed as kListenerFd.
void Stack::StartRole(const std::string& role, const std::string& name, Environment settings,
                      Fd listener, Fd monitor) {
  Command command{.argv = {std::filesystem::read_symlink("/proc/self/exe"), role},
                  .environment = CurrentEnvironment(),
                  .fds = {{2, STDERR_FILENO}}};
  if (!plan_.config_file.empty())
    command.argv.insert(command.argv.end(), {"--config", plan_.config_file});
  settings["monitor.listen"] = Format("fd:{}", kMonitorListenerFd);
  for (const auto& [variable, value] : plan_.overrides) command.environment[variable] = value;
  for (const auto& [key, value] : settings) command.environment[ConfigVariable(key)] = value;

  std::vector<Fd> listeners;
  const std::string monitor_url =
      UrlOf(listeners.emplace_back(monitor ? std::move(monitor) : Listen("127.0.0.1:0")));
  command.fds[kMonitorListenerFd] = listeners.back().get();
  if (listener) command.fds[kListenerFd] = listeners.emplace_back(std::move(listener)).get();
  std::list<Service>& services = role == "worker" ? workers_ : roles_;
  Supervise(services.emplace_back(name, std::move(command), std::move(listeners), monitor_url));
}

void Stack::Supervise(Service& service, Service::Watchdog watchdog) {
  supervisors_.Spawn(service.KeepRunning([this] { WriteProcessList(); }, std::move(watchdog)));
}

void Stack::WriteProcessList() const {
  std::string list;
  for (const auto* services : {&servers_, &workers_, &roles_}) {
    for (const Service& service : *services) {
      list += Format("{}\t{}\t{}\n", service.name(), service.pid(), service.monitor_url());
    }
  }
  try {
    WriteFile(folder_.path() / "processes.new", list);
    std::filesystem::rename(folder_.path() / "processes.new", folder_.path() / "processes");
  } catch (const std::exception& error) {  // A full disk is no reason to start the process again.
    LogWarning("cannot list the stack's processes", {{"error", error.what()}});
  }
}

Task<> Stack::AwaitReady(const Service& role) const {
  HttpClient monitor(Url::Parse(role.monitor_url(), "http", 80).endpoint);
  for (;; co_await Sleep(5ms)) {
    for (const auto* services : {&servers_, &workers_, &roles_}) {
      for (const Service& service : *services) {
        if (!service.last_exit()) continue;
        Fail(Code::kUnavailable, "{} ended with {} as the stack started; see above, and {}",
             service.name(), service.last_exit()->ToString(), (folder_.path() / "logs").native());
      }
    }
    std::optional<HttpClient::Reply> reply;
    // With a disk that is nearly full it must start too, so that things can be deleted.
    co_await Failure(
        Within(200ms, StoreResult(monitor.Fetch({"GET", "/readyz?exclude=storage"}), reply)));
    if (reply && reply->head.status == 200) co_return;
  }
}

}  // namespace bulkhead
