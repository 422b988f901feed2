// A gateway between a pretend guest and mock origins, in a network with no way out.
#pragma once

#include "base/link/link.h"
#include "base/messages.h"
#include "gateway/orders.h"
#include "model/egress/secret.h"
#include "tests/mocks/origin.h"
#include "tests/mocks/resolver.h"
#include "tests/support/async.h"
#include "tests/support/isolation.h"
#include "worker/machines/gateway_attachment.h"

namespace bulkhead::gateway {

constexpr std::string_view kToken = "sk-live/4f9a+77c1e0b2d5";

struct Reply {
  std::string header(std::string_view name) const {
    return std::string(head.headers.Get(name).value_or("(none)"));
  }
  // Such as "200 hello" or "403 NO_RULE".
  std::string summary() const {
    return Format("{} {}", head.status, head.headers.Get("Bulkhead-Reason").value_or(body));
  }

  ResponseHead head;
  std::string body;
};

// A connection of the guest's. Its methods run the loop.
class Client {
 public:
  Client(std::unique_ptr<Stream> stream, OpenSsl<SSL> session);

  void Send(std::string_view bytes) { Await(stream().Write(bytes)); }
  Reply Receive();
  Reply Ask(std::string_view request) {
    Send(request);
    return Receive();
  }
  // Raw bytes, until they hold `text`.
  std::string ReadUntil(std::string_view text);
  // Raw bytes, and then "(end)" or "(reset)".
  std::string ReadRest();

  Stream& stream() { return tls_ ? static_cast<Stream&>(*tls_) : *plain_; }
  HttpReader& reader() { return reader_; }

 private:
  std::unique_ptr<Stream> plain_;
  std::unique_ptr<TlsStream> tls_;
  BufferedReader input_{stream()};
  HttpReader reader_{input_};
};

// A request with a Host header. `headers` are lines that each end in CRLF.
std::string Request(std::string_view line, std::string_view host, std::string_view headers = {},
                    std::string_view body = {});

class GatewayTest : public testing::Test, private Vault, private AuditStore {
 protected:
  GatewayTest();

  // Starts the gateway with config_, if it is not running, and attaches a new guest.
  void Attach(std::string_view policy_json, const std::string& tenant = "acme");
  void StartGateway();
  void KillGateway() { gateway_.Cancel(); }
  // Stores kToken, or another value, for api.test.
  SecretInfo& SetSecret(std::string_view value = kToken, const std::string& name = "token");

  std::unique_ptr<Stream> Dial(std::string_view host, uint32_t port);
  Client Plain(std::string_view host, uint32_t port = 80) { return {Dial(host, port), nullptr}; }
  Client Tls(const std::string& host, const std::string& server_name = {}, uint32_t port = 443);
  Reply Get(const std::string& host, std::string_view path = "/", std::string_view headers = {});
  // Lets real programs be the guest: connections to the returned port go to that destination.
  uint16_t Forward(const std::string& host, uint16_t port);

  // Detaches the guest, so that everything it did has been audited.
  EgressReport Finish() { return Await(attachment_->Detach()); }

  TemporaryFolder folder_;
  const Path guest_ca_ = folder_ / "gateway-ca.pem";
  const Path origin_ca_ = folder_ / "origin-ca.pem";
  MockOrigin origin_{{80, 443, 8443}};
  MockResolver resolver_;
  Config::Gateway config_;
  std::vector<Route> control_plane_;
  std::map<std::pair<std::string, std::string>, SecretContents> secrets_;
  const egress::SealingKeys sealing_ = egress::SealingKeys::Generate();
  std::vector<AuditEvent> audit_;
  std::vector<Alert> alerts_;
  bool audit_store_is_down_ = false;
  std::optional<Duration> audit_store_stall_;
  Time lease_end_ = Now() + 1h;

  std::unique_ptr<Link> link_;
  std::function<Task<>(Stream&)> guest_;  // What is at the far end of the channel: link_, at first.
  std::unique_ptr<egress::Attachment> attachment_;

 private:
  Task<SecretContents> Open(const std::string& tenant, const std::string& name) override;
  HeaderContents OpenHeaders(const std::string& tenant, const HeaderRule& rule) override;
  Task<> Append(const std::string& tenant, const AuditLog& log, const std::string& id) override;
  void Announce(const std::string&, const Alert& alert) override { alerts_.push_back(alert); }

  const Authority::Pem identity_ = Authority::Generate();
  Authority authority_{identity_};
  std::optional<TlsClient> guest_tls_;
  std::optional<Dialer> dialer_;
  uint64_t generation_ = 0;
  TaskSet gateway_;
  TaskSet guest_tasks_;
  TaskSet forwarders_;
};

}  // namespace bulkhead::gateway
