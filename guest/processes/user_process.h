// A process in a control group of its own, and our ends of its pipes or its terminal.
#pragma once

#include "guest/processes/control_group.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {

class UserProcess {
 public:
  // Its user and folder are the defaults unless given.
  static std::unique_ptr<UserProcess> Start(Command command);
  // All its output is then `out`.
  static std::unique_ptr<UserProcess> StartOnTerminal(Command command, const TerminalSize& size);

  // Ends with the process, or just before it if it has sent notice of a successful exit.
  Task<ExitStatus> Wait();
  // Ends one that has sent such a notice.
  Task<> Reap();

  // For one that is parked: what it took to get there is not its job's.
  void RestartMeter();
  // Once Wait has ended.
  Cost Measure() const;

  const std::unique_ptr<const ControlGroup> group;
  Process process;
  FdStream in;
  FdStream out;
  FdStream err;
  std::unique_ptr<FdStream> exit_notices;

 private:
  UserProcess(Command command, Fd input, Fd output, Fd errors);
  uint64_t PeakResident() const;

  std::optional<std::string> exit_notice_;  // Its peak memory, in KiB.
  // When the meter was restarted.
  Duration cpu_before_{};
  uint64_t peak_before_ = 0;
  uint64_t cached_before_ = 0;
};

}  // namespace bulkhead::guest
