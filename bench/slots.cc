// What a large pool costs its host while it waits.
#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/scoreboard.h"
#include "tests/support/running_stack.h"

namespace bulkhead {
namespace {

double MebibytesIn(std::string_view text, std::string_view label) {
  const std::string_view rest = Trim(text.substr(text.find(label) + label.size()));
  return ParseNumber<double>(Cut(rest, ' ').first).value() / 1_KiB;
}

double Pss(pid_t process) {
  return MebibytesIn(ReadFile(Format("/proc/{}/smaps_rollup", process)), "\nPss:");
}

}  // namespace

bool BenchSlots() {
  constexpr int kSlots = 100;
  RunningStack stack({.arguments = {"--pool", std::to_string(kSlots)},
                      .config = "[worker]\nmemory_mib = 65536\n"});
  stack.AwaitFullPool();
  Loop::Run(Sleep(1s));
  const std::vector<pid_t> vmms = stack.Vmms();
  if (vmms.size() != kSlots) Fail(Code::kInternal, "there are {} slots", vmms.size());
  double in_vmms = 0;
  double in_jails = 0;
  double page_tables = 0;
  for (const pid_t vmm : vmms) {
    in_vmms += Pss(vmm);
    in_jails += Pss(ParseNumber<pid_t>(ProcessStatus(vmm, "PPid")).value());
    page_tables += MebibytesIn(ReadFile(Format("/proc/{}/status", vmm)), "VmPTE:");
  }
  const double in_worker = Pss(stack.Members().at("worker-1").pid);
  const double each = (in_vmms + in_jails + in_worker) / kSlots;
  std::puts(Format("{} idle slots, PSS in MiB for each\n  VMM {:.1f}, jail {:.1f}, worker {:.1f}: "
                   "{:.1f} in all. Page tables add {:.1f}.",
                   kSlots, in_vmms / kSlots, in_jails / kSlots, in_worker / kSlots, each,
                   page_tables / kSlots)
                .c_str());
  return Score("MiB for an idle slot", each, AtMost(30));
}

}  // namespace bulkhead
