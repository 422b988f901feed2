#include "bench/scoreboard.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "base/io/files.h"
#include "base/text/format.h"

namespace bulkhead {
namespace {

struct Scored {
  // Over 1 if the target is met.
  double margin() const { return target.is_floor ? figure / target.bound : target.bound / figure; }
  std::string wanted() const {
    return Format("{} {:g}", target.is_floor ? "at least" : "at most", target.bound);
  }

  std::string what;
  double figure;
  Target target;
};

std::vector<Scored> scores;

constexpr int kRowHeight = 26;
constexpr int kTargetLine = 560;

double PlaceOf(double margin) { return kTargetLine + 60 * std::log2(std::clamp(margin, .25, 16.)); }

std::string Bar(const Scored& score, int y) {
  return Format(
      R"(<text x="10" y="{0}">{1}</text><text x="300" y="{0}" text-anchor="end" font-weight="bold">{2:.2f}</text><text x="312" y="{0}" fill="#777">{3}</text><path d="M{4} {5}H{6:.0f}" stroke="{7}" stroke-width="14"/>)",
      y + 4, score.what, score.figure, score.wanted(), kTargetLine, y, PlaceOf(score.margin()),
      score.margin() >= 1 ? "#1b6ac9" : "#d95f02");
}

}  // namespace

bool Score(const std::string& what, double figure, Target target) {
  const Scored& score = scores.emplace_back(Scored{what, figure, target});
  const bool met = score.margin() >= 1;
  std::puts(Format("  {}: {:.2f}, against {}. {}\n", what, figure, score.wanted(),
                   met ? "Target met." : "TARGET MISSED.")
                .c_str());
  return met;
}

void PlotScores() {
  if (scores.empty()) return;
  const size_t height = 40 + kRowHeight * scores.size();
  std::string svg = Format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 850 {0}" font-family="sans-serif" font-size="12"><rect width="850" height="{0}" fill="white"/>)",
      height);
  for (const auto& [margin, label] : {std::pair{.25, "4× short"},
                                      {.5, "2×"},
                                      {1, "target"},
                                      {2, "2×"},
                                      {4, "4×"},
                                      {16, "16× better"}}) {
    svg += Format(
        R"(<text x="{0:.0f}" y="16" text-anchor="middle">{1}</text><path d="M{0:.0f} 22V{2}" stroke="{3}"/>)",
        PlaceOf(margin), label, height - 4, margin == 1 ? "black" : "#ddd");
  }
  for (int y = 14; const Scored& score : scores) svg += "\n" + Bar(score, y += kRowHeight);
  SavePlot("targets.svg", svg + "\n</svg>\n");
}

void SavePlot(const std::string& name, const std::string& svg) {
  const Path plot = std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
  WriteFile(plot, svg);
  std::puts(Format("The plot is {}\n", plot.native()).c_str());
}

}  // namespace bulkhead
