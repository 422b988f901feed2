#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>

#include "base/text/format.h"
#include "bench/benchmarks.h"
#include "bench/scoreboard.h"

namespace bulkhead {

double Samples::Percentile(double percent) const {
  std::vector<double> sorted = values_;
  std::ranges::sort(sorted);
  return sorted.at(
      static_cast<size_t>(std::ceil(percent / 100 * static_cast<double>(sorted.size()))) - 1);
}

void Samples::Print(const std::string& label) const {
  std::puts(
      Format("  {:<36} p50 {:8.2f} ms   p99 {:8.2f} ms", label, Median(), Percentile(99)).c_str());
}

}  // namespace bulkhead

int main(int argc, char** argv) try {
  using namespace bulkhead;
  const std::vector<std::pair<std::string, bool (*)()>> benchmarks = {
      {"hit", BenchPoolHit},
      {"node", BenchNode},
      {"scripts", BenchScripts},
      {"sustained", BenchSustained},
      {"slots", BenchSlots},
      {"data", BenchData},
      {"miss", BenchPoolMiss},
      {"throughput", BenchThroughput},
      {"sandboxes", BenchSandboxes},
      {"snapshots", BenchSnapshots},
      {"large-store", BenchLargeStore},
      {"volumes", BenchVolumes},
      {"gateway", BenchGateway},
      {"dispatch", BenchDispatch},
      {"backlog", BenchBacklog},
      {"batches", BenchBatches},
      {"grading", BenchGrading},
      {"console", BenchConsole},
      {"sizing", BenchSizing},
      {"sync", BenchSyncing},
      {"work", BenchWork},
      {"gvisor-throughput", BenchGvisorThroughput}};
  std::set<std::string> wanted(argv + 1, argv + argc);
  bool met = true;
  for (const auto& [name, run] : benchmarks) {
    if (argc == 1 || wanted.erase(name) > 0) met &= run();
    std::fflush(stdout);
  }
  PlotScores();
  for (const std::string& name : wanted)
    std::fprintf(stderr, "There is no benchmark %s.\n", name.c_str());
  return met && wanted.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
