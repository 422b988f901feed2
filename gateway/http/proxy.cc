#include "gateway/http/proxy.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "gateway/secrets/scrubber.h"

namespace bulkhead::gateway {
namespace {

int StatusFor(Reason reason) {
  switch (reason) {
    case AuditEvent::MALFORMED:
      return 400;
    case AuditEvent::FRONTING:
      return 421;
    case AuditEvent::CONNECTION_LIMIT:
    case AuditEvent::RATE_LIMIT:
      return 429;
    case AuditEvent::FAILED:
    case AuditEvent::UNSAFE_REPLY:
      return 502;
    default:
      return 403;
  }
}

size_t SizeOf(const Headers& headers) {
  size_t size = 0;
  for (const auto& [name, value] : headers.fields) size += name.size() + value.size() + 4;
  return size;
}

}  // namespace

// One request, from the guest to the origin and back.
class Proxy::Transaction {
 public:
  Transaction(Proxy& proxy, Inbound& guest, Flow& flow)
      : proxy_(proxy), guest_(guest), request_(guest.request), flow_(flow) {}

  Task<> Run() {
    flow_.CheckRateLimit();
    if (!guest_.defect.empty()) Refuse(AuditEvent::MALFORMED, "{}", guest_.defect);
    RequestLine line = InspectRequest(request_, guest_.has_body, proxy_.to_, proxy_.tls_);
    websocket_ = line.websocket;
    const std::string secret = flow_.AdmitRequest(std::move(line));
    // Before the secret is added, or the count would tell its length.
    const size_t size = request_.method.size() + request_.target.size() + SizeOf(request_.headers);
    co_await AddCredentials(secret);
    co_await AddRuleHeaders();
    flow_.CountSent(size);

    if (guest_.has_body) {
      co_await Begin();
      co_await Race(Upload(), ReceiveAndRelay());
    } else {
      co_await Relay(co_await AskWithoutBody());
    }
  }

  bool responded() const { return responded_; }

 private:
  Task<> AddCredentials(const std::string& injected) {
    const std::vector<std::string> names = SecretsFor(proxy_.enforcer_.policy(), proxy_.to_.host);
    if (names.empty()) co_return;
    if (!injected.empty() && !proxy_.tls_) {
      Refuse(AuditEvent::SECRET_NEEDS_TLS, "the secret {} is sent only over HTTPS",
             Quote(injected));
    }
    const Credential* chosen = nullptr;
    for (const std::string& name : names) {
      credentials_.push_back(co_await proxy_.keyring_.Get(name, proxy_.to_.host));
      if (credentials_.back()->signs_webhooks()) {
        Refuse(AuditEvent::SECRET_UNAVAILABLE, "the secret {} only signs webhooks", Quote(name));
      }
      if (name == injected) chosen = credentials_.back().get();
    }
    const std::optional<std::string> issued =
        proxy_.registry_tokens_.IssuedAuthorization({proxy_.to_, injected}, request_.headers);
    StripForSecrets(request_, credentials_);
    if (!chosen) co_return;
    issued ? request_.headers.Add("Authorization", *issued) : chosen->InjectInto(request_.headers);
    injected_ = injected;
    flow_.NoteSecret(injected);
  }

  Task<> AddRuleHeaders() {
    const std::optional<HeaderRule> rule = HeadersFor(proxy_.enforcer_.policy(), proxy_.to_.host);
    if (!rule || !proxy_.tls_) co_return;
    const Credentials headers = co_await proxy_.keyring_.GetHeaders(*rule, proxy_.to_.host);
    StripForRuleHeaders(request_, headers);
    for (const auto& header : headers) {
      header->InjectInto(request_.headers);
      if (!header->spellings().empty()) credentials_.push_back(header);
    }
  }

  bool repeatable() const {
    return !guest_.has_body && (request_.method == "GET" || request_.method == "HEAD");
  }

  Task<> Begin() {
    origin_.reset();
    origin_ = co_await proxy_.origin_->Open([this](const Route& route) { flow_.AdmitRoute(route); },
                                            repeatable());
    flow_.CountSent(0);  // The policy may have changed while we were connecting.
    co_await origin_->Send(request_, guest_.has_body);
  }

  // An origin may close an idle connection just as it is used again. What is safe to repeat, is.
  Task<ResponseHead> AskWithoutBody() {
    try {
      co_await Begin();
      co_return co_await origin_->Receive();
    } catch (const Error& error) {
      if (!error.transient() || !repeatable() || !origin_ || !origin_->reused) throw;
    }
    proxy_.origin_->DropIdleConnections();
    co_await Begin();
    co_return co_await origin_->Receive();
  }

  // Ends only by failing, for the response decides when the exchange is over. An origin that stops
  // reading may be about to say why. The guest's trailers are dropped: nothing has checked them.
  Task<> Upload() {
    for (;;) {
      const std::string bytes = co_await ReadFromGuest();
      flow_.CountSent(bytes.size());
      Bodies& origin = origin_->bodies();
      if (co_await Failure(bytes.empty() ? origin.Finish({}) : origin.Write(bytes))) break;
      if (bytes.empty()) break;
    }
    co_await Forever();
  }

  Task<std::string> ReadFromGuest() {
    try {
      co_return co_await guest_.bodies().Read();
    } catch (const Error& error) {
      if (error.transient()) throw;
      throw Refusal(AuditEvent::MALFORMED, error.what());
    }
  }

  Task<> ReceiveAndRelay() { co_await Relay(co_await origin_->Receive()); }

  Task<> Relay(ResponseHead head) {
    flow_.NoteStatus(head.status);
    flow_.CountReceived(SizeOf(head.headers));
    InspectResponse(head, websocket_ ? request_.headers.Get("Sec-WebSocket-Key") : std::nullopt);
    std::optional<Scrubber> scrubber;
    if (!credentials_.empty()) scrubber.emplace(credentials_, head, *origin_);
    Bodies& source = scrubber ? *scrubber : origin_->bodies();
    const std::string read_ahead = co_await FollowRegistryLogin(head, source);

    const bool upgraded = head.status == 101;
    responded_ = true;
    co_await guest_.Respond(std::move(head), origin_->has_body);
    if (!read_ahead.empty()) co_await guest_.bodies().Write(read_ahead);
    if (upgraded) {
      co_await Race(Upload(), Download(source));
    } else if (origin_->has_body) {
      co_await Download(source);
    }
  }

  // Returns what it has read of the body: a token has to be known before the guest can use it.
  Task<std::string> FollowRegistryLogin(const ResponseHead& head, Bodies& source) {
    std::string body;
    if (injected_.empty() || guest_.has_body) co_return body;
    RegistryTokens& tokens = proxy_.registry_tokens_;
    tokens.NoteChallenge({proxy_.to_, injected_}, request_, head);
    const auto logins = tokens.LoginsFor(proxy_.to_, injected_, request_);
    if (logins.empty() || head.status != 200 || !origin_->has_body) co_return body;
    for (std::string bytes; body.size() < 64_KiB && !(bytes = co_await source.Read()).empty();) {
      flow_.CountReceived(bytes.size());
      body += bytes;
    }
    tokens.NoteAnswer(logins, body);
    co_return body;
  }

  Task<> Download(Bodies& source) {
    for (std::string bytes; !(bytes = co_await source.Read()).empty();) {
      flow_.CountReceived(bytes.size());
      co_await guest_.bodies().Write(bytes);
    }
    co_await guest_.bodies().Finish(source.TakeTrailers());
  }

  Proxy& proxy_;
  Inbound& guest_;
  RequestHead& request_;
  Flow& flow_;
  Credentials credentials_;
  std::string injected_;  // The name of the secret that the request carries.
  std::unique_ptr<Outbound> origin_;
  bool websocket_ = false;
  bool responded_ = false;
};

Proxy::Proxy(PolicyEnforcer& enforcer, Keyring& keyring, RegistryTokens& registry_tokens,
             IdleOrigins& origins, Destination to, std::optional<Alpn> tls)
    : enforcer_(enforcer),
      keyring_(keyring),
      registry_tokens_(registry_tokens),
      to_(std::move(to)),
      tls_(tls.has_value()),
      origins_(origins),
      origin_(origins.Take(to_, tls)) {}

Task<> Proxy::Serve(Inbound& guest, Event& stop) {
  Flow flow(enforcer_, to_, stop);
  Transaction transaction(*this, guest, flow);
  const std::optional<Refusal> refusal = co_await Refused(transaction.Run());
  if (!refusal) co_return;
  const std::string allow = flow.Deny(*refusal);
  if (transaction.responded()) Fail(Code::kUnavailable, "{}", refusal->what());
  co_await RespondWithRefusal(guest, *refusal, allow);
}

Task<> RespondWithRefusal(Inbound& guest, const Refusal& refusal, const std::string& allow) {
  const bool failed = refusal.reason() == AuditEvent::FAILED;
  std::string text = Format("Bulkhead's gateway {} this request: {}.\n",
                            failed ? "could not complete" : "refused", refusal.what());
  if (!allow.empty()) text += Format("It would be admitted by: --allow {}\n", ShellQuote(allow));

  ResponseHead head{.status = StatusFor(refusal.reason())};
  head.headers.Add("Content-Type", "text/plain; charset=utf-8");
  head.headers.Add("Content-Length", std::to_string(text.size()));
  head.headers.Add("Bulkhead-Reason", AuditEvent::Reason_Name(refusal.reason()));
  head.headers.Add("Connection", "close");
  if (head.status == 429) head.headers.Add("Retry-After", "1");
  const bool with_body = guest.request.method != "HEAD";
  co_await guest.Respond(std::move(head), with_body);
  if (!with_body) co_return;
  co_await guest.bodies().Write(text);
  co_await guest.bodies().Finish({});
}

}  // namespace bulkhead::gateway
