// Each benchmark prints a table, with its baseline measured in the same run.
#pragma once

#include <string>
#include <vector>

namespace bulkhead {

// These return whether they met their target, if they have one.
bool BenchPoolHit();
bool BenchScripts();
bool BenchSlots();
bool BenchData();
bool BenchPoolMiss();
bool BenchThroughput();
bool BenchSandboxes();
bool BenchGateway();
bool BenchDispatch();
bool BenchBacklog();
bool BenchSizing();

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
