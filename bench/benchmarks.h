// Each benchmark prints a table, with its baseline measured in the same run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/clock.h"

namespace bulkhead {

// These return whether they met their target, if they have one.
bool BenchPoolHit();
bool BenchNode();
bool BenchScripts();
bool BenchSustained();
bool BenchSlots();
bool BenchData();
bool BenchPoolMiss();
bool BenchThroughput();
bool BenchWork();
bool BenchGvisorThroughput();
bool BenchSyncing();
bool BenchSandboxes();
bool BenchSnapshots();
bool BenchLargeStore();
bool BenchVolumes();
bool BenchGateway();
bool BenchDispatch();
bool BenchBacklog();
bool BenchBatches();
bool BenchGrading();
bool BenchConsole();
bool BenchSizing();

// By `clients` that each start one run after another.
double RunsPerSecond(int clients, Duration span, const std::function<Task<>()>& run);

class Samples {
 public:
  void Add(double value) { values_.push_back(value); }
  // By nearest rank.
  double Percentile(double percent) const;
  double Median() const { return Percentile(50); }
  // "label   p50   p99"
  void Print(const std::string& label) const;

 private:
  std::vector<double> values_;
};

}  // namespace bulkhead
