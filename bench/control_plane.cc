#include "bench/control_plane.h"

#include <ctime>

#include "base/async/loop.h"
#include "model/config.h"
#include "store/encryption/key_file.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

ControlPlane::ControlPlane()
    : variables_{{ConfigVariable("nats.url"), nats_.url()},
                 {ConfigVariable("redis.url"), redis_.url()},
                 {ConfigVariable("storage.data_dir"), data_.path()},
                 {ConfigVariable("storage.key"), data_ / "storage.key"},
                 {ConfigVariable("log.level"), "warning"}},
      config_(ParseConfig("", "", variables_)),
      subscription_(store_.nats.Subscribe("bulkhead.results.>", [this](NatsMessage result) {
        results_.insert(std::move(result.subject));
        progress_.Notify();
      })) {
  EnsureKeyFile(config_.storage().key());
  Loop::Run(store_.Open());
}

Process ControlPlane::Start(const std::string& role, const Environment& settings) const {
  Command command{.argv = {BulkheadBinary(), role}, .environment = variables_, .fds = {{2, 2}}};
  for (const auto& [key, value] : settings) command.environment[ConfigVariable(key)] = value;
  return Process(command);
}

Task<> ControlPlane::AwaitResults(size_t count) {
  while (results_.size() < count) co_await progress_.Wait();
}

Duration CpuTimeOf(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0) Fail(Code::kInternal, "process {} has ended", pid);
  Checked(clock_gettime(clock, &time), "read a CPU clock");
  return time.tv_sec * 1s + time.tv_nsec * 1ns;
}

}  // namespace bulkhead
