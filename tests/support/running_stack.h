// A real `bulkhead up` in a folder of its own, driven as a user would: for tests and benchmarks.
#pragma once

#include "base/http/client.h"
#include "base/io/process.h"
#include "base/messages.h"
#include "schemas/admin.pb.h"
#include "schemas/job.pb.h"

namespace bulkhead {

struct StackSetup {
  std::vector<std::string> arguments = {"--pool", "1"};
  std::string config;  // TOML.
  Environment variables;
  bool pools_grow = false;  // Or else it is known which jobs hit a pool.
  Path binary;              // The release's, which has only microVMs, in place of this build's.
};

// Its calls run the loop, so they are not for use within a coroutine.
class RunningStack {
 public:
  explicit RunningStack(StackSetup setup = {});
  ~RunningStack();

  // Both keep the data folder.
  void Start();
  ExitStatus Stop(int signal);
  // For the next start.
  void Configure(std::string_view toml) const { WriteFile(folder_ / "config.toml", toml); }
  void SetVariable(const std::string& name, std::string value) {
    setup_.variables[name] = std::move(value);
  }

  // With the admin key, unless another is given.
  Task<HttpClient::Reply> Request(std::string method, std::string target, std::string body = {},
                                  std::optional<std::string> key = {});
  HttpClient::Reply Http(std::string method, std::string target, std::string body = {},
                         std::optional<std::string> key = {});
  // These throw unless the reply is a success.
  Job Submit(const JobSpec& spec, std::optional<std::string> key = {});
  Job Get(const std::string& id, int wait_seconds = 0, std::optional<std::string> key = {});
  Result Run(const JobSpec& spec);
  PoolStatus Pool();
  void AwaitFullPool();

  // `bulkhead ARGUMENTS`, with the stack's variables, in work_folder().
  Command CliCommand(std::vector<std::string> arguments) const;
  ProcessOutput Cli(std::vector<std::string> arguments, std::string input = {}) const;

  struct Member {
    pid_t pid = 0;
    std::string monitor_url;
  };
  // By name: "nats", "redis", "api", "dispatcher-1", "worker-1".
  std::map<std::string, Member> Members() const;
  // From a role's monitoring port.
  HttpClient::Reply Monitor(const std::string& member, std::string path) const;
  std::string Metrics(const std::string& member) const { return Monitor(member, "/metrics").body; }
  // The living VMM processes that hold one of this stack's disks, whoever their parent is.
  std::vector<pid_t> Vmms() const;
  bool RunsFirecracker() const;
  // A command with which a guest ends its VM.
  std::string ShutDownCommand() const;

  const std::string& variable(const std::string& name) const { return variables_.at(name); }
  Path data_folder() const { return folder_ / "data dir é"; }
  Path work_folder() const { return folder_ / "work"; }
  std::string Logs() const { return ReadFile(folder_ / "log"); }

 private:
  StackSetup setup_;
  TemporaryFolder folder_;
  std::optional<Process> up_;
  Environment variables_;
  std::optional<HttpClient> http_;
};

// This build's, or BULKHEAD_TEST_BINARY, with which a test can be seen to fail on an earlier one.
Path BulkheadBinary();

// With new machines on "gvisor", or else on "microvm", whichever the other tests have.
StackSetup On(const std::string& vmm, StackSetup setup = {});

JobSpec Python(const std::string& code);
JobSpec Bash(const std::string& code);

// Our own, without whatever would point a command at another stack. BULKHEAD_TEST_VMM chooses
// gVisor or a VMM with KVM, and BULKHEAD_TEST_CGROUP a cgroup.
Environment CleanEnvironment();
// A field of /proc/PID/status, or nothing if the process has gone.
std::string ProcessStatus(pid_t pid, std::string_view field);

}  // namespace bulkhead
