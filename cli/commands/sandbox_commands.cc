#include "cli/commands/sandbox_commands.h"

#include <set>

#include "base/async/combinators.h"
#include "base/async/sync.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/commands.h"
#include "cli/commands/egress_options.h"
#include "cli/commands/history.h"
#include "cli/commands/listing.h"
#include "cli/commands/size_options.h"
#include "cli/commands/snapshot_names.h"
#include "cli/commands/volume_options.h"
#include "cli/terminal/terminal.h"
#include "model/egress/policy.h"
#include "schemas/workspace.pb.h"

namespace bulkhead {
namespace {

struct SandboxOptions {
  std::string id;
  std::vector<std::string> more_ids;
  bool json = false;
  std::string snapshot;
  std::string name;
  std::string template_name;
  std::string idempotency_key;
  std::string state;
  std::vector<std::string> metadata;
  std::vector<std::string> variables;
  std::vector<std::string> cleared;
  std::optional<double> ttl;
  std::optional<double> idle_timeout;
  std::optional<double> snapshot_interval;
  bool pause_on_expiry = false;
  bool delete_on_expiry = false;
  bool wake = false;
  bool no_wake = false;
  bool no_network = false;
  bool rotate_token = false;
  bool disk_only = false;
  bool reboot = false;
  bool discard_writes = false;
  bool require_microvm = false;
  uint32_t count = 1;
  std::optional<double> wait;
  SizeOptions size;
  VolumeOptions volumes;
  EgressOptions egress;
};

void RefuseTogether(bool both_given, std::string_view options) {
  if (both_given) Fail(Code::kInvalidArgument, "{} contradict each other", options);
}

std::string WaitQuery(const SandboxOptions& options) {
  return options.wait ? Format("?wait={}", ToMilliseconds("--wait", *options.wait) / 1000.0) : "";
}

// A spec and an update name these alike.
template <class Settings>
void ApplySettings(const SandboxOptions& options, Settings& settings) {
  SetPairs("--metadata", options.metadata, *settings.mutable_metadata());
  options.size.ApplyTo(settings);
  if (options.ttl) settings.set_ttl_ms(ToMilliseconds("--ttl", *options.ttl));
  RefuseTogether(options.pause_on_expiry && options.delete_on_expiry,
                 "--pause-on-expiry and --delete-on-expiry");
  if (options.pause_on_expiry || options.delete_on_expiry)
    settings.set_pause_on_expiry(options.pause_on_expiry);
  if (options.idle_timeout)
    settings.set_idle_timeout_ms(ToMilliseconds("--idle-timeout", *options.idle_timeout));
  if (options.snapshot_interval)
    settings.set_snapshot_interval_ms(
        ToMilliseconds("--snapshot-interval", *options.snapshot_interval));
  RefuseTogether(options.wake && options.no_wake, "--wake and --no-wake");
  if (options.wake || options.no_wake) settings.set_wake_on_use(options.wake);
}

// What `--clear` calls the fields of a policy.
const std::map<std::string, std::string> kPolicyParts = {
    {"allow", "allow"},      {"allow-public", "publicInternet"},
    {"deny", "deny"},        {"headers", "headers"},
    {"limits", "limits"},    {"policy", "policy"},
    {"tripwire", "tripwire"}};

std::vector<std::string> PolicyPartNames() {
  std::vector<std::string> names;
  names.reserve(kPolicyParts.size());
  for (const auto& [name, field] : kPolicyParts) names.push_back(name);
  return names;
}

Task<> ApplyNetworkChanges(const SandboxOptions& options, SandboxUpdate& update) {
  const EgressOptions& given = options.egress;
  Egress policy;
  // By itself, a secret goes on the rules that are there.
  if (!given.secrets.empty() && std::ranges::count(options.cleared, "allow") == 0)
    *policy.mutable_allow() =
        (co_await Ask<Sandbox>("GET", SandboxPath(options.id))).egress().allow();
  std::vector<std::string> fields = co_await given.ApplyTo(policy);
  for (const std::string& part : options.cleared) {
    if (!kPolicyParts.contains(part)) {
      Fail(Code::kInvalidArgument, "--clear takes one of {}, not {}", Join(PolicyPartNames(), ", "),
           Quote(part));
    }
    fields.push_back(kPolicyParts.at(part));
  }
  if (options.no_network) {
    RefuseTogether(egress::GrantsAnything(policy), "--no-network and an option that allows");
    fields.insert(fields.end(), {"allow", "publicInternet", "policy"});
  }
  if (fields.empty()) co_return;
  *update.mutable_egress() = std::move(policy);
  update.mutable_egress_fields()->Add(fields.begin(), fields.end());
}

int Show(const SandboxOptions& options, const Message& message, const std::string& text) {
  Print(options.json ? ToJson(message) + '\n' : text);
  return 0;
}

// One that fails does not spare the others.
Task<int> ChangeSandbox(const SandboxOptions& options, std::string method, std::string action,
                        std::string body, std::string waits_for) {
  const auto change = [&](const std::string& id) -> Task<> {
    const auto sandbox = co_await Ask<Sandbox>(method, SandboxPath(id) + action, body, waits_for);
    Show(options, sandbox, Format("{} {}\n", sandbox.id(), Sandbox::State_Name(sandbox.state())));
  };
  std::vector<std::string> ids = options.more_ids;
  ids.insert(ids.begin(), options.id);
  int code = 0;
  for (const std::string& id : ids) {
    const auto error = co_await Failure(change(id));
    if (error && ids.size() == 1) throw Error(*error);
    if (error) Complain(error->what());
    code |= static_cast<int>(error.has_value());
  }
  co_return code;
}

Task<int> CreateSandboxCommand(const SandboxOptions& options) {
  SandboxSpec spec;
  spec.set_template_(ToValidUtf8(options.template_name));
  spec.set_snapshot_id(co_await SnapshotIdOf(options.snapshot));
  spec.set_idempotency_key(ToValidUtf8(options.idempotency_key));
  SetPairs("--env", options.variables, *spec.mutable_env());
  spec.set_require_microvm(options.require_microvm);
  *spec.mutable_volumes() = options.volumes.Parse();
  ApplySettings(options, spec);
  Egress policy;
  if (!(co_await options.egress.ApplyTo(policy)).empty()) *spec.mutable_egress() = policy;
  const auto sandbox = co_await Ask<Sandbox>("POST", "/v1/sandboxes" + WaitQuery(options),
                                             ToJson(spec), "the sandbox to start");
  co_return Show(options, sandbox, sandbox.id() + '\n');
}

Task<int> UpdateSandboxCommand(const SandboxOptions& options) {
  SandboxUpdate update;
  update.set_rotate_token(options.rotate_token);
  update.set_reboot(options.reboot);
  ApplySettings(options, update);
  co_await ApplyNetworkChanges(options, update);
  co_return co_await ChangeSandbox(options, "PATCH", "", ToJson(update), "the sandbox");
}

// Of those that run, and that answer soon.
Task<std::map<std::string, Usage>> CurrentUsage(const SandboxList& list) {
  ApiClient api(RequireApi());
  std::map<std::string, Usage> latest;
  Semaphore turns(16);
  const auto ask = [&](std::string id) -> Task<> {
    const auto turn = co_await turns.Acquire();
    const auto usage = co_await api.Call<UsageList>("GET", SandboxPath(id) + "/usage");
    if (!usage.samples().empty()) latest[id] = *usage.samples().rbegin();
  };
  std::vector<Task<>> all;
  for (const Sandbox& sandbox : list.sandboxes()) {
    if (sandbox.state() == Sandbox::RUNNING) all.push_back(Discard(Failure(ask(sandbox.id()))));
  }
  co_await Within(2s, All(std::move(all)));
  co_return latest;
}

Task<Listed> ListSandboxes(const SandboxOptions& options) {
  std::string filter = options.state.empty() ? "" : "&state=" + PercentEncode(options.state);
  google::protobuf::Map<std::string, std::string> labels;
  SetPairs("--metadata", options.metadata, labels);
  for (const auto& [name, value] : labels)
    filter += Format("&metadata.{}={}", PercentEncode(name), PercentEncode(value));
  SandboxList list;
  do {
    const auto page = co_await Ask<SandboxList>(
        "GET", "/v1/sandboxes?pageToken=" + list.next_page_token() + filter);
    list.clear_next_page_token();
    list.MergeFrom(page);
  } while (!list.next_page_token().empty());

  std::map<std::string, Usage> use;
  if (!options.json) use = co_await CurrentUsage(list);
  std::vector<std::vector<std::string>> rows = {
      {"ID", "STATE", "CREATED", "VCPUS", "MEMORY MIB", "DISK MIB", "CPU", "METADATA", "NOTE"}};
  const auto of = [](double bytes, uint32_t mib) {
    return bytes > 0 ? Format("{:.0f}/{}", bytes / 1_MiB, mib) : std::to_string(mib);
  };
  for (const Sandbox& sandbox : list.sandboxes()) {
    std::set<std::string> pairs;
    for (const auto& [name, value] : sandbox.metadata()) pairs.insert(Format("{}={}", name, value));
    const std::string recovery =
        Format("came back from its snapshot {}: {}", Age(FromTimestamp(sandbox.recovery().at())),
               sandbox.recovery().cause());
    rows.push_back(
        {sandbox.id(), Sandbox::State_Name(sandbox.state()),
         Age(FromTimestamp(sandbox.created_at())), std::to_string(sandbox.vcpus()),
         of(use[sandbox.id()].memory_used(), sandbox.memory_mib()),
         of(use[sandbox.id()].disk_used(), sandbox.disk_mib()),
         use[sandbox.id()].has_at() ? Format("{:.0f}%", use[sandbox.id()].cpu_percent()) : "",
         Join(pairs, " "),
         sandbox.state() == Sandbox::RUNNING && sandbox.has_recovery() ? recovery
                                                                       : sandbox.pause_reason()});
  }
  co_return Listed{ToJson(list), rows};
}

Task<int> InspectSandboxCommand(const SandboxOptions& options) {
  Print(ToJson(co_await Ask<Sandbox>("GET", SandboxPath(options.id))) + '\n');
  co_return 0;
}

Task<int> DeleteSandboxCommand(const SandboxOptions& options) {
  return ChangeSandbox(options, "DELETE", options.discard_writes ? "?discardWrites=true" : "", "",
                       "the sandbox to end");
}
Task<int> PauseSandboxCommand(const SandboxOptions& options) {
  return ChangeSandbox(options, "POST", "/pause", "", "the sandbox to be saved");
}

Task<int> ResumeSandboxCommand(const SandboxOptions& options) {
  ResumeRequest request;
  request.set_disk_only(options.disk_only);
  return ChangeSandbox(options, "POST", "/resume" + WaitQuery(options), ToJson(request),
                       "the sandbox to resume");
}

Task<int> RollBackCommand(const SandboxOptions& options) {
  RollbackRequest request;
  request.set_snapshot_id(co_await SnapshotIdOf(options.snapshot, options.id));
  co_return co_await ChangeSandbox(options, "POST", "/rollback", ToJson(request),
                                   "the snapshot to be restored");
}

Task<int> SnapshotCommand(const SandboxOptions& options) {
  SnapshotRequest request;
  request.set_name(ToValidUtf8(options.name));
  const auto snapshot = co_await Ask<Snapshot>("POST", SandboxPath(options.id) + "/snapshots",
                                               ToJson(request), "the snapshot to be saved");
  co_return Show(options, snapshot, snapshot.id() + '\n');
}

Task<int> DeleteSnapshotCommand(const SandboxOptions& options) {
  const std::string id = co_await SnapshotIdOf(options.snapshot);
  co_return Show(options, co_await Ask<Snapshot>("DELETE", "/v1/snapshots/" + PercentEncode(id)),
                 "");
}

Task<int> ForkCommand(const SandboxOptions& options) {
  ForkRequest request;
  request.set_count(options.count);
  SetPairs("--metadata", options.metadata, *request.mutable_metadata());
  const auto forks =
      co_await Ask<SandboxList>("POST", SandboxPath(options.id) + "/fork" + WaitQuery(options),
                                ToJson(request), "the copies to start");
  std::string ids;
  for (const Sandbox& fork : forks.sandboxes()) ids += fork.id() + '\n';
  co_return Show(options, forks, ids);
}

Task<int> HistoryCommand(const SandboxOptions& options) {
  const auto sandbox = co_await Ask<Sandbox>("GET", SandboxPath(options.id));
  const SnapshotList all =
      co_await (options.json ? Ask<SnapshotList>("GET", SandboxPath(options.id) + "/snapshots")
                             : ReadAllSnapshots());
  const std::string tree = DrawHistory(all, sandbox, WallNow());
  co_return Show(options, all, tree.empty() ? "No snapshot yet.\n" : tree);
}

Task<int> DiffCommand(const SandboxOptions& options) {
  std::string snapshot = co_await SnapshotIdOf(options.snapshot, options.id);
  if (snapshot.empty()) {
    const auto own = co_await Ask<SnapshotList>("GET", SandboxPath(options.id) + "/snapshots");
    for (const Snapshot& each : own.snapshots()) {
      if (each.kind() == Snapshot::MANUAL || each.kind() == Snapshot::ORIGIN) snapshot = each.id();
    }
    if (snapshot.empty())
      Fail(Code::kNotFound,
           "no snapshot of it was taken by hand; name one that `bulkhead sandbox history` shows");
  }
  const auto diff = co_await Ask<FileChangeList>(
      "GET", SandboxPath(options.id) + "/diff?snapshotId=" + PercentEncode(snapshot), "",
      "the files to be compared");
  std::vector<std::vector<std::string>> rows;
  for (const FileChange& change : diff.changes())
    rows.push_back({ToLower(FileChange::Kind_Name(change.kind())), change.path()});
  co_return Show(options, diff, Table(rows));
}

void AddWaitOption(Subcommand& command, SandboxOptions& options) {
  command.Option("--wait", options.wait, "SECONDS", "Wait this long for room, or for the quota");
}

void AddSettingOptions(Subcommand& command, SandboxOptions& options) {
  command.Option("-m,--metadata", options.metadata, "NAME=VALUE", "A label to find it by");
  command.Option("--ttl", options.ttl, "SECONDS", "Let it expire after this long; 0 for never");
  command.Flag("--pause-on-expiry", options.pause_on_expiry,
               "Pause it when it expires, instead of deleting it");
  command.Option("--idle-timeout", options.idle_timeout, "SECONDS",
                 "Pause it when unused and quiet this long (default 900); 0 for never");
  command.Option("--snapshot-interval", options.snapshot_interval, "SECONDS",
                 "Between rolling snapshots (default 60); 0 for none");
  command.Flag("--no-wake", options.no_wake,
               "Refuse to use it while it is paused, instead of resuming it");
  options.egress.AddTo(command);
}

}  // namespace

void AddSandboxCommands(Subcommand root) {
  Subcommand group = root.Add("sandbox", "Keep a VM: pause, fork and roll it back");
  group.Example({"create", "--metadata", "task=refactor"});
  group.Example({"shell", "SANDBOX"});
  Subcommand sandbox = group.Under("Life cycle");
  const auto add = [&](const char* name, const char* help, Task<int> (*run)(const SandboxOptions&),
                       bool takes_id = true) {
    Subcommand command = sandbox.Add(name, help);
    SandboxOptions& options = command.Runs(run);
    if (takes_id)
      command.Required("SANDBOX", options.id, "The sandbox's id").Names(Referent::kSandbox);
    command.Flag("--json", options.json, "Print JSON");
    return std::pair<Subcommand, SandboxOptions&>(command, options);
  };
  const auto add_for_many = [&](const char* name, const char* help,
                                Task<int> (*run)(const SandboxOptions&)) {
    auto added = add(name, help, run);
    added.first.Option("more", added.second.more_ids, "SANDBOX...", "Others")
        .Names(Referent::kSandbox);
    return added;
  };
  auto [create, spec] =
      add("create", "Start a sandbox, and print its id", CreateSandboxCommand, false);
  create.Option("--template", spec.template_name, "NAME", "The environment (default base)")
      .Names(Referent::kTemplate);
  create.Option("--snapshot", spec.snapshot, "ID", "Start as a copy of this snapshot")
      .Names(Referent::kSnapshot);
  create.Option("-e,--env", spec.variables, "NAME=VALUE", "Set a variable for all that it runs");
  create.Option("--idempotency-key", spec.idempotency_key, "KEY",
                "Using this key again gives the same sandbox");
  spec.size.AddTo(create);
  spec.volumes.AddTo(create);
  create.Flag("--require-microvm", spec.require_microvm, "Never run it on gVisor");
  AddWaitOption(create, spec);
  AddSettingOptions(create, spec);
  create.Example({"--template", "data", "--ttl", "3600", "--allow", "api.example.com"});

  Subcommand list = sandbox.Add("list", "List sandboxes, with their size and usage");
  SandboxOptions& filter = Lists<SandboxOptions, ListSandboxes>(list);
  list.Flag("--json", filter.json, "Print JSON");
  list.Option("-m,--metadata", filter.metadata, "NAME=VALUE", "Only those with this label");
  list.Option("--state", filter.state, "STATE", "Only those that are running, or paused")
      .Offers({"running", "paused"});
  add("inspect", "Print a sandbox as JSON", InspectSandboxCommand);

  auto [update, changes] =
      add("update", "Change a sandbox's settings or its egress policy", UpdateSandboxCommand);
  changes.size.AddTo(update, "as it is");
  update.Flag("--reboot", changes.reboot,
              "Boot it afresh on its disk, as --vcpus and --memory need");
  AddSettingOptions(update, changes);
  update.Flag("--delete-on-expiry", changes.delete_on_expiry, "Undo --pause-on-expiry");
  update.Flag("--wake", changes.wake, "Undo --no-wake");
  update.Flag("--rotate-token", changes.rotate_token, "Replace its tokens, for every key");
  Subcommand network = update.Under("Network");
  network.Flag("--no-network", changes.no_network, "Take away all that allows it to reach a host");
  network.Option("--clear", changes.cleared, "PART", "Remove this part of its policy, such as deny")
      .Offers(PolicyPartNames());
  update.Note("Only what is named changes. --allow and --deny each replace their own list.");
  auto [remove, removal] = add_for_many("delete", "Delete a sandbox; snapshots taken by hand stay",
                                        DeleteSandboxCommand);
  remove.Flag("--discard-writes", removal.discard_writes,
              "Do not save its writes to volumes first");

  add_for_many("pause", "Save a sandbox, and end its VM", PauseSandboxCommand);
  auto [resume, how] =
      add_for_many("resume", "Let a sandbox go on where it was paused", ResumeSandboxCommand);
  resume.Flag("--disk-only", how.disk_only,
              "Boot afresh on its disk, without its memory and processes");
  AddWaitOption(resume, how);

  sandbox = group.Under("Snapshots");
  auto [snapshot, label] =
      add("snapshot", "Save a sandbox's state, and print the snapshot's id", SnapshotCommand);
  snapshot.Option("--name", label.name, "TEXT", "What to remember it by");
  auto [forget, unwanted] =
      add("delete-snapshot", "Delete a snapshot", DeleteSnapshotCommand, false);
  forget.Required("SNAPSHOT", unwanted.snapshot, "Its id or name").Names(Referent::kSnapshot);
  auto [fork, copies] =
      add("fork", "Make live copies of a sandbox, and print their ids", ForkCommand);
  fork.Option("-n,--count", copies.count, "N", "How many (default 1)");
  fork.Option("-m,--metadata", copies.metadata, "NAME=VALUE", "A label for the copies");
  AddWaitOption(fork, copies);
  auto [rollback, target] =
      add("rollback", "Put a sandbox back as it was at a snapshot", RollBackCommand);
  rollback.Required("SNAPSHOT", target.snapshot, "Its id or name").Names(Referent::kSnapshot);
  add("history", "Draw the tree of a sandbox's snapshots and forks", HistoryCommand);
  auto [diff, since] = add("diff", "List the files that changed since a snapshot", DiffCommand);
  diff.Option("snapshot", since.snapshot, "SNAPSHOT",
              "The snapshot (default: the last one taken by hand)")
      .Names(Referent::kSnapshot);

  AddSandboxProcessCommands(group.Under("Programs"));
  AddSandboxCellCommands(group.Under("Programs"));
  AddSandboxPortCommands(group.Under("Programs"));
  AddSandboxFileCommands(group.Under("Files"));
}

}  // namespace bulkhead
