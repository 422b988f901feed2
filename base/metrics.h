// Prometheus metrics of this process. A metric is registered once per name, however many objects
// stand for it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace prometheus {
template <class T>
class Family;
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace bulkhead {

using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  Counter(const std::string& name, const std::string& help);
  void Add(const Labels& labels = {}, double amount = 1);

 private:
  prometheus::Family<prometheus::Counter>& family_;
};

class Gauge {
 public:
  Gauge(const std::string& name, const std::string& help);
  void Set(double value, const Labels& labels = {});
  void Remove(const Labels& labels);

 private:
  prometheus::Family<prometheus::Gauge>& family_;
};

// Of durations, in seconds, from half a millisecond to five minutes.
class Histogram {
 public:
  Histogram(const std::string& name, const std::string& help);
  void Observe(Duration span, const Labels& labels = {});

 private:
  prometheus::Family<prometheus::Histogram>& family_;
};

// Those whose names begin with `prefix`, in the text exposition format.
std::string MetricsText(std::string_view prefix = {});

}  // namespace bulkhead
