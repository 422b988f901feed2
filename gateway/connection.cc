#include "gateway/connection.h"

#include "base/async/combinators.h"
#include "gateway/guest_stream.h"
#include "gateway/http/proxy.h"
#include "gateway/http/serve.h"
#include "gateway/tls/client_hello.h"

namespace bulkhead::gateway {
namespace {

constexpr Duration kOpeningTimeout = 20s;
constexpr Duration kLingerTimeout = 5s;
constexpr uint32_t kCertificatesPerSecond = 50;

// Whether these first bytes could be a method and the space after it.
bool BeginsHttp(std::string_view bytes) {
  const std::string_view method = bytes.substr(0, bytes.find(' '));
  return !method.empty() &&
         std::ranges::all_of(method, [](unsigned char c) { return std::isalpha(c) || c == '-'; });
}

class Connection {
 public:
  Connection(SandboxContext& sandbox, GuestStream& guest, Destination to)
      : sandbox_(sandbox), guest_(guest), to_(std::move(to)), flow_(sandbox.enforcer, to_, stop_) {}
  // The advice in a denial depends on what the guest speaks, but it cannot escape the audit by
  // saying nothing, or by hanging up.
  ~Connection() {
    if (refusal_) flow_.Deny(*refusal_, SpokenProtocol());
  }

  Task<> Run() {
    const std::chrono::milliseconds idle(sandbox_.services.config.idle_timeout_ms());
    co_await Race(Serve(), guest_.Watch(idle), stop_.Wait());
  }

 private:
  enum class Opening { kUnread, kSilence, kTls, kHttp, kOther };

  Task<> Serve() {
    refusal_ = co_await Refused(Admit());
    if (refusal_) {
      if (!tunnelled_) co_await Within(kOpeningTimeout, Decline(*refusal_));
    } else if (protocol_ == EgressRule::HTTP) {
      co_await Inspect();
    }
  }

  // Ends at once for a connection that is to be inspected, and otherwise with its tunnel.
  Task<> Admit() {
    protocol_ = flow_.AdmitConnection();
    if (protocol_ != EgressRule::TCP) {
      co_await WithDeadline(kOpeningTimeout, "the guest's first message", ReadOpening());
      CheckOpening();
    }
    if (protocol_ == EgressRule::HTTP) co_return;
    flow_.CheckRateLimit();
    const std::unique_ptr<Upstream> upstream = co_await sandbox_.services.dialer.Dial(
        to_, std::nullopt, [this](const Route& route) { flow_.AdmitRoute(route); });
    tunnelled_ = true;
    co_await All(Pump(guest_, upstream->socket, &Flow::CountSent),
                 Pump(upstream->socket, guest_, &Flow::CountReceived));
  }

  Task<> Pump(Stream& from, Stream& to, void (Flow::*count)(size_t)) {
    for (std::string bytes; !(bytes = co_await from.Read()).empty();) {
      (flow_.*count)(bytes.size());
      // The other direction may still hold an answer, so this one only stops.
      if (co_await Failure(to.Write(bytes))) co_return;
    }
    to.CloseWrite();
  }

  // Finds out what the guest speaks, and leaves its bytes to be read again.
  Task<> ReadOpening() {
    opening_ = Opening::kSilence;
    std::string received = co_await guest_.Read();
    if (BeginsTls(received)) {
      ClientHelloReader reader;
      for (std::string bytes = received; !(hello_ = reader.Feed(bytes)); received += bytes) {
        bytes = co_await guest_.Read();
        if (bytes.empty()) Refuse(AuditEvent::MALFORMED, "the TLS ClientHello was cut short");
      }
      opening_ = Opening::kTls;
    } else if (!received.empty()) {
      opening_ = BeginsHttp(received) ? Opening::kHttp : Opening::kOther;
    }
    guest_.PutBack(received);
  }

  void CheckOpening() const {
    const bool passes_through = protocol_ == EgressRule::TLS;
    if (opening_ == Opening::kOther || (passes_through && opening_ != Opening::kTls)) {
      Refuse(AuditEvent::WRONG_PROTOCOL, "only {} may go to {}",
             EgressRule::Protocol_Name(protocol_), to_.ToString());
    }
    if (!hello_) return;
    if (hello_->server_name && *hello_->server_name != to_.host) {
      Refuse(AuditEvent::FRONTING, "a TLS handshake for {} was sent on a connection to {}",
             hello_->server_name->text(), to_.ToString());
    }
    if (passes_through && (hello_->encrypted || !hello_->server_name)) {
      Refuse(AuditEvent::HIDDEN_NAME, "TLS is passed through only with its server's name in clear");
    }
  }

  Task<> Inspect() {
    if (opening_ != Opening::kSilence) flow_.SkipAudit();
    std::optional<Proxy> proxy;
    co_await Converse([&](Inbound& request, Event& stop) {
      if (!proxy) {
        proxy.emplace(sandbox_.enforcer, sandbox_.keyring, sandbox_.registry_tokens,
                      sandbox_.origins, to_, alpn_);
      }
      return proxy->Serve(request, stop);
    });
  }

  // A silent reset would look like a fault of the network, so whoever speaks HTTP is told why.
  Task<> Decline(const Refusal& refusal) {
    if (opening_ == Opening::kUnread) co_await ReadOpening();
    if (opening_ != Opening::kTls && opening_ != Opening::kHttp) co_return;
    const std::string allow = flow_.Deny(refusal, EgressRule::HTTP);
    co_await Converse(
        [&](Inbound& request, Event&) { return RespondWithRefusal(request, refusal, allow); });
  }

  Protocol SpokenProtocol() const {
    const bool web_port = to_.port == 80 || to_.port == 443;
    if (opening_ == Opening::kTls || opening_ == Opening::kHttp) return EgressRule::HTTP;
    return opening_ != Opening::kOther && web_port ? EgressRule::HTTP : EgressRule::TCP;
  }

  // Speaks HTTP with the guest, inside TLS if that is how it began.
  Task<> Converse(RequestHandler handle) {
    std::optional<TlsStream> tls;
    if (hello_) {
      tls.emplace(guest_, co_await Impersonate(hello_->server_name.value_or(to_.host)));
      co_await WithDeadline(kOpeningTimeout, "the TLS handshake", tls->Handshake());
      alpn_ = tls->speaks_http2() ? Alpn::kHttp2OrHttp1 : Alpn::kHttp1;
    }
    Stream& stream = tls ? static_cast<Stream&>(*tls) : guest_;
    co_await (alpn_ == Alpn::kHttp2OrHttp1 ? ServeHttp2(stream, std::move(handle))
                                           : ServeHttp1(stream, std::move(handle), stop_));
    if (tls) co_await tls->Shutdown();
    guest_.CloseWrite();
    // A client that is reset while it is still sending may never read its answer.
    co_await Within(kLingerTimeout, Drain());
  }

  Task<OpenSsl<SSL>> Impersonate(const Host& host) {
    Authority& authority = sandbox_.services.authority;
    while (!authority.HasIssued(host) &&
           !sandbox_.new_certificates.TryTake(kCertificatesPerSecond, Now())) {
      co_await Sleep(Duration(1s) / kCertificatesPerSecond);
    }
    co_return authority.Impersonate(host);
  }

  Task<> Drain() {
    while (!(co_await guest_.Read()).empty()) continue;
  }

  SandboxContext& sandbox_;
  GuestStream& guest_;
  const Destination to_;
  Event stop_;
  Flow flow_;
  Protocol protocol_ = EgressRule::HTTP;
  Opening opening_ = Opening::kUnread;
  std::optional<ClientHello> hello_;
  std::optional<Alpn> alpn_;
  std::optional<Refusal> refusal_;
  bool tunnelled_ = false;
};

}  // namespace

Task<> ServeConnection(SandboxContext& sandbox, std::unique_ptr<Stream> stream) {
  GuestStream guest(std::move(stream));
  std::optional<Destination> to;
  try {
    to = co_await Within(kOpeningTimeout, guest.ReadDestination());
  } catch (const Error& error) {
    if (!error.transient()) sandbox.enforcer.RecordViolation(error.what());
  }
  if (!to) co_return;
  Connection connection(sandbox, guest, std::move(*to));
  co_await Failure(connection.Run());
}

}  // namespace bulkhead::gateway
