#include "guest/processes/all_processes.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/io/files.h"
#include "base/text/format.h"
#include "base/text/text.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

// A kernel thread has no program. Nor has a main thread that has ended, though others may run on.
bool RunsAProgram(const Path& process) {
  constexpr int kLinksWithOneThread = 3;
  if (Exists(process / "exe")) return true;
  std::error_code ended;
  return fs::hard_link_count(process / "task", ended) > kLinksWithOneThread && !ended;
}

// None if it has ended. gVisor lists none either once the main thread has.
std::vector<Path> ThreadsOf(pid_t process) {
  std::vector<Path> threads;
  std::error_code ended;
  for (fs::directory_iterator each(Format("/proc/{}/task", process), ended);
       each != fs::directory_iterator(); each.increment(ended))
    threads.push_back(*each);
  return threads;
}

}  // namespace

std::vector<pid_t> AllProcesses() {
  std::vector<pid_t> processes;
  for (const Path& folder : fs::directory_iterator("/proc")) {
    const pid_t pid = ParseNumber<pid_t>(folder.filename().native()).value_or(0);
    if (pid > 1 && RunsAProgram(folder)) processes.push_back(pid);
  }
  return processes;
}

bool IsStopped(pid_t process) {
  const std::vector<Path> threads = ThreadsOf(process);
  return !threads.empty() && std::ranges::all_of(threads, [](const Path& thread) {
    const std::string status = ReadIfThere(thread / "stat");
    return status.empty() || std::string_view("TtZX").find(status.at(status.rfind(')') + 2)) !=
                                 std::string_view::npos;
  });
}

bool MayWriteThroughAMapping(pid_t process) {
  const std::vector<Path> threads = ThreadsOf(process);
  if (threads.empty()) return true;
  const std::string maps = ReadIfThere(threads.back() / "maps");
  return maps.find("w-s ") != maps.npos || maps.find("wxs ") != maps.npos;
}

Task<> EndAllProcesses() {
  while (!AllProcesses().empty()) {
    kill(-1, SIGKILL);
    co_await Sleep(10ms);
  }
}

}  // namespace bulkhead::guest
