#include "tracing/exporter.h"

#include <sys/utsname.h>

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/tls/context.h"

namespace bulkhead {
namespace {

constexpr size_t kSpansPerPost = 512;
constexpr size_t kMostWaitingSpans = 8192;

Url CollectorAt(const std::string& endpoint) {
  try {
    return endpoint.starts_with("https:") ? Url::Parse(endpoint, "https", 443)
                                          : Url::Parse(endpoint, "http", 80);
  } catch (const Error&) {
    Fail(Code::kInvalidArgument,
         "tracing.endpoint must look like http://HOST:4318, or https://HOST");
  }
}

}  // namespace

SpanExporter::SpanExporter(const Config::Tracing& config, const std::string& role)
    : sample_percent_(config.sample_percent()),
      url_(CollectorAt(config.endpoint())),
      http_(url_.endpoint, config.endpoint().starts_with("https:")
                               ? std::make_shared<TlsClient>(config.tls_ca())
                               : nullptr),
      head_{"POST", url_.path + (url_.path.ends_with("/v1/traces") ? "" : "/v1/traces")} {
  if (sample_percent_ > 100) Fail(Code::kInvalidArgument, "tracing.sample_percent is over 100");
  head_.headers.Add("Content-Type", "application/x-protobuf");
  for (const std::string& header : config.headers()) {
    const auto [name, value] = Cut(header, ':');
    if (value.empty()) Fail(Code::kInvalidArgument, R"(each of tracing.headers is "Name: value")");
    head_.headers.Add(Trim(name), Trim(value));
  }
  utsname host{};
  uname(&host);
  for (const auto& [key, value] :
       {std::pair<std::string, std::string>{"service.name", "bulkhead-" + role},
        {"host.name", host.nodename}}) {
    otlp::Attribute& attribute = *resource_.add_attributes();
    attribute.set_key(key);
    attribute.mutable_value()->set_text(value);
  }
  current_ = this;
  tasks_.Spawn(KeepPosting());
}

void SpanExporter::Add(otlp::Span span) {
  if (waiting_.size() == kMostWaitingSpans) return dropped_.Add();
  waiting_.push_back(std::move(span));
  if (waiting_.size() == kSpansPerPost) due_.Notify();
}

Task<> SpanExporter::Finish() {
  is_finishing_ = true;
  due_.Notify();
  co_await Within(1s, tasks_.Join());
}

Task<> SpanExporter::KeepPosting() {
  while (!is_finishing_ || !waiting_.empty()) {
    if (!is_finishing_ && waiting_.size() < kSpansPerPost) co_await Within(1s, due_);
    if (!waiting_.empty()) co_await PostSome();
  }
}

Task<> SpanExporter::PostSome() {
  otlp::Export request;
  otlp::ResourceSpans& all = *request.add_resource_spans();
  *all.mutable_resource() = resource_;
  const size_t count = std::min(waiting_.size(), kSpansPerPost);
  for (size_t i = 0; i < count; ++i, waiting_.pop_front())
    *all.mutable_scope_spans()->add_spans() = std::move(waiting_.front());
  const std::string body = request.SerializeAsString();
  const auto post = [&]() -> Task<> {
    const int status =
        (co_await WithDeadline(10s, "the collector", http_.Fetch(head_, body))).head.status;
    const bool may_pass = status == 429 || (status >= 502 && status <= 504);
    if (status / 100 != 2)
      Fail(may_pass ? Code::kUnavailable : Code::kInternal, "the collector answered {}", status);
  };
  const std::optional<Error> error = co_await Failure(Retry(post, 10s));
  if (error) dropped_.Add({}, static_cast<double>(count));
  if (error && !is_failing_)
    LogWarning("cannot export spans; see tracing.endpoint", {{"error", error->what()}});
  is_failing_ = error.has_value();
}

}  // namespace bulkhead
