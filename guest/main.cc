// The guest agent: PID 1 of every VM.
#include <sys/reboot.h>
#include <unistd.h>

#include "base/async/loop.h"
#include "base/log.h"
#include "guest/agent.h"
#include "guest/platform/microvm/modules.h"
#include "guest/platform/platform.h"

int main(int argc, char** argv) {
  using namespace bulkhead;
  if (argc > 0 && Path(argv[0]).filename() == "modprobe")
    return guest::Modprobe({argv + 1, argv + argc});
  if (getpid() != 1) {
    LogError("the agent runs only as the init of a Bulkhead VM");
    return 2;
  }
  try {
    umask(022);
    Loop::Run(guest::RunAgent(guest::platform().Boot()));
  } catch (const std::exception& error) {
    LogError("the agent failed", {{"error", error.what()}});
  }
  return reboot(RB_AUTOBOOT);  // Which ends the VM.
}
