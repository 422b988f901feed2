#include "gateway/secrets/scrubber.h"

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "gateway/policy/refusal.h"

namespace bulkhead::gateway {
namespace {

constexpr Duration kEndOfMessageSilence = 20ms;

std::vector<std::string> AllSpellings(const Credentials& credentials) {
  std::vector<std::string> all;
  for (const auto& credential : credentials) {
    all.insert(all.end(), credential->spellings().begin(), credential->spellings().end());
  }
  return all;
}

// Every coding that the headers of that name list, or nothing if the body is as it seems.
std::string Codings(const Headers& headers, std::string_view name) {
  std::string codings;
  for (const auto& [field, value] : headers.fields) {
    if (EqualsIgnoringCase(field, name) && !EqualsIgnoringCase(value, "identity")) {
      codings += ToLower(value);
    }
  }
  return codings;
}

std::string NextInflated(Inflater& inflater) {
  try {
    return inflater.Next();
  } catch (const Error&) {
    Refuse(AuditEvent::UNSAFE_REPLY, "the origin's compressed reply is corrupt");
  }
}

}  // namespace

Scrubber::Scrubber(const Credentials& credentials, ResponseHead& head, Outbound& origin)
    : origin_(origin.bodies()),
      masker_(AllSpellings(credentials)),
      carries_messages_(
          head.status == 101 ||
          head.headers.Get("Content-Type").value_or("").starts_with("application/grpc")) {
  Headers& headers = head.headers;
  const std::string coding = origin.has_body ? Codings(headers, "Content-Encoding") : "";
  if (!carries_messages_ && (coding == "gzip" || coding == "x-gzip" || coding == "deflate")) {
    inflater_.emplace();
    headers.Remove("Content-Encoding");
    headers.Remove("Content-Length");
  } else if (!coding.empty() || !Codings(headers, "grpc-encoding").empty() ||
             headers.Get("Sec-WebSocket-Extensions")) {
    Refuse(AuditEvent::UNSAFE_REPLY, "the reply is encoded in a way that could hide a secret");
  }
  headers.Remove("Set-Cookie");  // A session is as good as the secret that began it.
  headers.Remove("Accept-Ranges");
  Scrub(headers);
}

Task<std::string> Scrubber::Read() {
  for (;;) {
    std::optional<std::string> bytes;
    if (carries_messages_ && masker_.holds_short_prefix()) {
      bytes = co_await Within(kEndOfMessageSilence, ReadDecoded());
      if (!bytes) co_return masker_.Release();
    } else {
      bytes = co_await ReadDecoded();
    }
    if (bytes->empty()) co_return masker_.Finish();
    if (std::string masked = masker_.Feed(*bytes); !masked.empty()) co_return masked;
  }
}

Headers Scrubber::TakeTrailers() {
  Headers trailers = origin_.TakeTrailers();
  Scrub(trailers);
  return trailers;
}

void Scrubber::Scrub(Headers& headers) {
  for (auto& [name, value] : headers.fields) {
    name = masker_.MaskWhole(name);
    value = masker_.MaskWhole(value);
  }
}

Task<std::string> Scrubber::ReadDecoded() {
  if (!inflater_) co_return co_await origin_.Read();
  co_await Yield();  // A little input may keep this busy for long.
  for (;;) {
    if (std::string decoded = NextInflated(*inflater_); !decoded.empty()) co_return decoded;
    std::string bytes = co_await origin_.Read();
    if (bytes.empty()) break;
    inflater_->Feed(std::move(bytes));
  }
  if (!inflater_->at_boundary()) Fail(Code::kUnavailable, "the compressed reply was cut short");
  co_return std::string();
}

}  // namespace bulkhead::gateway
