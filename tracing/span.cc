#include "tracing/span.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "tracing/exporter.h"

namespace bulkhead {
namespace {

constexpr size_t kLongestValue = 256;

struct Parent {
  static std::optional<Parent> Parse(std::string_view text) {
    const std::vector<std::string_view> parts = Split(text.substr(0, 56), '-');
    // A later version may have more parts.
    if (parts.size() < 4 || parts[0] == "ff" || (parts[0] == "00" && parts.size() > 4))
      return std::nullopt;
    const auto bytes = [&](size_t part) { return ParseHex(parts[part]).value_or(""); };
    const auto is_id = [](const std::string& id, size_t size) {
      return id.size() == size && id != std::string(size, 0);
    };
    if (bytes(0).size() != 1 || !is_id(bytes(1), 16) || !is_id(bytes(2), 8) || bytes(3).size() != 1)
      return std::nullopt;
    return Parent{bytes(1), bytes(2), (bytes(3)[0] & 1) != 0};
  }

  std::string trace_id;
  std::string span_id;
  bool is_sampled;
};

uint64_t NanosOf(WallTime time) { return time.time_since_epoch() / 1ns; }

otlp::Attribute::Value& AddAttribute(otlp::Span& span, std::string_view key) {
  otlp::Attribute& attribute = *span.add_attributes();
  attribute.set_key(std::string(key));
  return *attribute.mutable_value();
}

}  // namespace

Span::Span(std::string_view name, std::string_view traceparent, Kind kind) {
  const std::optional<Parent> parent =
      SpanExporter::Current() ? Parent::Parse(traceparent) : std::nullopt;
  if (!parent || !parent->is_sampled) return;
  span_ = std::make_unique<otlp::Span>();
  span_->set_trace_id(parent->trace_id);
  span_->set_parent_span_id(parent->span_id);
  span_->set_span_id(RandomBytes(8));
  span_->set_name(ToValidUtf8(name));
  span_->set_kind(static_cast<uint32_t>(kind));
  span_->set_start_nanos(NanosOf(WallNow()));
}

Span Span::Entering(std::string_view name, std::string_view traceparent, Kind kind) {
  const SpanExporter* const exporter = SpanExporter::Current();
  if (!exporter || Parent::Parse(traceparent)) return {name, traceparent, kind};
  const bool is_sampled = RandomNumber() % 100 < exporter->sample_percent();
  Span root(name, Format("00-{}-{}-0{:d}", RandomHex(16), RandomHex(8), is_sampled), kind);
  if (root) root.span_->clear_parent_span_id();
  return root;
}

Span::Span(Span&&) noexcept = default;

Span::~Span() {
  SpanExporter* const exporter = SpanExporter::Current();
  if (!span_ || !exporter) return;
  if (span_->end_nanos() == 0) span_->set_end_nanos(NanosOf(WallNow()));
  exporter->Add(std::move(*span_));
}

std::string Span::traceparent() const {
  return span_ ? Format("00-{}-{}-01", Hex(span_->trace_id()), Hex(span_->span_id())) : "";
}

void Span::Set(std::string_view key, std::string_view text) {
  if (span_ && !text.empty())
    AddAttribute(*span_, key).set_text(ToValidUtf8(text.substr(0, kLongestValue)));
}

void Span::Set(std::string_view key, int64_t number) {
  if (span_) AddAttribute(*span_, key).set_number(number);
}

void Span::SetError(std::string_view message) {
  constexpr uint32_t kError = 2;
  if (!span_) return;
  span_->mutable_status()->set_code(kError);
  span_->mutable_status()->set_message(ToValidUtf8(message.substr(0, kLongestValue)));
}

void Span::SetTimes(WallTime start, WallTime end) {
  if (!span_) return;
  span_->set_start_nanos(NanosOf(start));
  span_->set_end_nanos(NanosOf(end));
}

}  // namespace bulkhead
