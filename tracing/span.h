// One step of a trace, which is exported when it is destroyed.
//
// Context travels as W3C's `traceparent`. A span that is not recorded has none, costs next to
// nothing, and has no children.
#pragma once

#include <memory>
#include <string>

#include "base/clock.h"

namespace bulkhead {

namespace otlp {
class Span;
}

class Span {
 public:
  enum class Kind { kInternal = 1, kServer, kClient, kConsumer = 5 };

  // It is recorded if its parent is.
  Span(std::string_view name, std::string_view traceparent, Kind kind = Kind::kInternal);
  // For what comes from a user. Without a well-formed parent, it may begin a trace.
  static Span Entering(std::string_view name, std::string_view traceparent, Kind kind);
  Span(Span&&) noexcept;
  ~Span();

  explicit operator bool() const { return span_ != nullptr; }
  std::string traceparent() const;

  void Set(std::string_view key, std::string_view text);
  void Set(std::string_view key, int64_t number);
  void SetError(std::string_view message);
  // For a step that is over already.
  void SetTimes(WallTime start, WallTime end);

 private:
  std::unique_ptr<otlp::Span> span_;
};

}  // namespace bulkhead
