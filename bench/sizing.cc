// The pool's sizing on four days of jobs, beside fixed pools, with a plot for the docs.
#include <cstdio>

#include "base/text/format.h"
#include "bench/benchmarks.h"
#include "bench/scoreboard.h"
#include "tests/support/pool_simulation.h"

namespace bulkhead {
namespace {

constexpr double kPanelWidth = 360;
constexpr double kPanelHeight = 130;
constexpr double kTopOfScale = 14;

std::string Curve(const PoolHistory& history, double PoolHistory::Sample::* value,
                  std::string_view color) {
  std::string points;
  const double step = kPanelWidth / static_cast<double>(history.samples.size());
  for (double x = step / 2; const PoolHistory::Sample& sample : history.samples) {
    points += Format("{:.0f},{:.0f} ", x, kPanelHeight * (1 - sample.*value / kTopOfScale));
    x += step;
  }
  return Format(R"(<polyline fill="none" stroke="{}" stroke-width="1.5" points="{}"/>)", color,
                points);
}

std::string Panel(int number, const std::string& title, const PoolHistory& sized,
                  const PoolHistory& fixed) {
  std::string svg = Format(
      R"svg(<g transform="translate({},{})"><text y="-8" font-weight="bold">{}</text><path fill="none" stroke="#999" d="M0 0V{}H{}"/>)svg",
      35 + number % 2 * 410, 60 + number / 2 * 185, title, kPanelHeight, kPanelWidth);
  for (int hour = 0; hour <= 24; hour += 6) {
    svg += Format(R"(<text x="{}" y="{}" text-anchor="middle">{}:00</text>)",
                  kPanelWidth * hour / 24, kPanelHeight + 16, hour);
  }
  for (int level = 0; level < kTopOfScale; level += 4) {
    svg += Format(R"(<text x="-6" y="{:.0f}" text-anchor="end">{}</text>)",
                  kPanelHeight * (1 - level / kTopOfScale) + 4, level);
  }
  return svg + Curve(fixed, &PoolHistory::Sample::ready, "#999") +
         Curve(sized, &PoolHistory::Sample::jobs_per_second, "#d95f02") +
         Curve(sized, &PoolHistory::Sample::ready, "#1b6ac9") + "</g>\n";
}

}  // namespace

bool BenchSizing() {
  std::puts(
      "Pool sizing: a simulated day of each trace, and idle slot-seconds against fixed pools");
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 830 405" font-family="sans-serif" font-size="12"><rect width="830" height="405" fill="white"/>
<text x="35" y="20" fill="#1b6ac9">Idle slots, sized</text><text x="165" y="20" fill="#777">Idle slots of the smallest fixed pool with as many hits</text><text x="520" y="20" fill="#d95f02">Jobs a second</text>
)";
  bool met = true;
  for (int number = 0;
       const Trace& trace : {Trace::Steady(1), Trace::Daily(1), Trace::Bursty(1), Trace::Rare(1)}) {
    const PoolHistory sized = SimulateSizedPool(trace);
    std::string line = Format("  {:<7}{:>6} jobs {:6.2f}% hits", trace.name, trace.arrivals.size(),
                              100 * sized.hit_rate);
    const auto compare = [&](const char* label, double hit_rate) {
      const uint32_t size = SmallestFixedPool(trace, hit_rate);
      PoolHistory fixed = SimulateFixedPool(trace, size);
      line += Format("   {}: {:>2} slots, ratio {:.2f}", label, size,
                     sized.idle_slot_seconds / fixed.idle_slot_seconds);
      return fixed;
    };
    const PoolHistory fixed = compare("as many hits", sized.hit_rate);
    compare("99%", 0.99);
    std::puts(line.c_str());
    svg +=
        Panel(number++, Format("{}: {:.1f}% hits", trace.name, 100 * sized.hit_rate), sized, fixed);
    if (trace.name == "steady" || trace.name == "daily") met &= sized.hit_rate >= 0.99;
    if (trace.name == "daily") met &= sized.idle_slot_seconds <= fixed.idle_slot_seconds / 2;
  }
  std::puts(met ? "  Targets met." : "  TARGET MISSED.");
  SavePlot("pool-sizing.svg", svg + "</svg>\n");
  return met;
}

}  // namespace bulkhead
