#include "base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace bulkhead {
namespace {

prometheus::Registry& TheRegistry() {
  static prometheus::Registry registry;
  return registry;
}

}  // namespace

Counter::Counter(const std::string& name, const std::string& help)
    : family_(prometheus::BuildCounter().Name(name).Help(help).Register(TheRegistry())) {}

void Counter::Add(const Labels& labels, double amount) { family_.Add(labels).Increment(amount); }

Gauge::Gauge(const std::string& name, const std::string& help)
    : family_(prometheus::BuildGauge().Name(name).Help(help).Register(TheRegistry())) {}

void Gauge::Set(double value, const Labels& labels) { family_.Add(labels).Set(value); }

void Gauge::Remove(const Labels& labels) { family_.Remove(&family_.Add(labels)); }

Histogram::Histogram(const std::string& name, const std::string& help)
    : family_(prometheus::BuildHistogram().Name(name).Help(help).Register(TheRegistry())) {}

void Histogram::Observe(Duration span, const Labels& labels) {
  static const prometheus::Histogram::BucketBoundaries kBounds = {
      0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300};
  family_.Add(labels, kBounds).Observe(Seconds(span));
}

std::string MetricsText(std::string_view prefix) {
  std::vector<prometheus::MetricFamily> families = TheRegistry().Collect();
  std::erase_if(families, [&](const auto& family) { return !family.name.starts_with(prefix); });
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace bulkhead
