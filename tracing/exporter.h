// Posts a role's spans to a collector, as OTLP over HTTP. Nothing waits for it: when the collector
// is away or slow, spans are dropped and counted.
#pragma once

#include <deque>

#include "base/async/signal.h"
#include "base/async/task_set.h"
#include "base/http/client.h"
#include "base/metrics.h"
#include "schemas/config.pb.h"
#include "schemas/otlp.pb.h"

namespace bulkhead {

class SpanExporter {
 public:
  // Throws kInvalidArgument, naming the key.
  SpanExporter(const Config::Tracing& config, const std::string& role);
  ~SpanExporter() { current_ = nullptr; }

  // Spans are recorded only while there is one.
  static SpanExporter* Current() { return current_; }
  uint32_t sample_percent() const { return sample_percent_; }

  void Add(otlp::Span span);
  // For a role that is about to exit. It takes a second at most.
  Task<> Finish();

 private:
  Task<> KeepPosting();
  Task<> PostSome();

  inline static SpanExporter* current_ = nullptr;

  const uint32_t sample_percent_;
  const Url url_;
  HttpClient http_;
  RequestHead head_;
  otlp::ResourceSpans::Resource resource_;
  std::deque<otlp::Span> waiting_;
  bool is_failing_ = false;
  bool is_finishing_ = false;
  Signal due_;
  Counter dropped_{"bulkhead_spans_dropped_total", "Spans that did not reach the collector."};
  TaskSet tasks_;
};

}  // namespace bulkhead
