// The figures of one run beside their targets, and a plot of them for the docs.
#pragma once

#include <string>

namespace bulkhead {

struct Target {
  double bound;
  bool is_floor;
};
constexpr Target AtMost(double bound) { return {bound, false}; }
constexpr Target AtLeast(double bound) { return {bound, true}; }

// Prints the verdict and notes it for the plot. Returns whether the target is met.
bool Score(const std::string& what, double figure, Target target);
// Does nothing if nothing was scored.
void PlotScores();

// Writes it beside the program, and says where.
void SavePlot(const std::string& name, const std::string& svg);

}  // namespace bulkhead
