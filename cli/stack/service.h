// One process of a stack, restarted whenever it exits or its watchdog finds fault with it.
#pragma once

#include <functional>

#include "base/clock.h"
#include "base/io/process.h"

namespace bulkhead {

class Service {
 public:
  // Runs beside each start of the process. It ends, with the reason, to have the process killed.
  using Watchdog = std::function<Task<std::string>()>;

  // `inherited` are kept open for the command, which names them in its `fds`.
  Service(std::string name, Command command, std::vector<Fd> inherited = {},
          std::string monitor_url = {})
      : name_(std::move(name)),
        command_(std::move(command)),
        inherited_(std::move(inherited)),
        monitor_url_(std::move(monitor_url)) {}

  // Until it is cancelled, which leaves the process running. `started` is called for each start.
  Task<> KeepRunning(std::function<void()> started, Watchdog watchdog);
  // Asks first, and kills after `grace`.
  Task<> Stop(Duration grace);

  const std::string& name() const { return name_; }
  const std::string& monitor_url() const { return monitor_url_; }
  pid_t pid() const { return process_ ? process_->pid() : 0; }
  // How it ended the last time.
  const std::optional<ExitStatus>& last_exit() const { return last_exit_; }

 private:
  std::string name_;
  Command command_;
  std::vector<Fd> inherited_;
  std::string monitor_url_;
  std::optional<Process> process_;
  std::optional<ExitStatus> last_exit_;
};

}  // namespace bulkhead
