#include "tests/gateway/fixture.h"

#include "base/bytes.h"
#include "base/log.h"
#include "model/egress/dial.h"
#include "model/egress/header_rule.h"

namespace bulkhead::gateway {

Client::Client(std::unique_ptr<Stream> stream, OpenSsl<SSL> session)
    : plain_(std::move(stream)),
      tls_(session ? std::make_unique<TlsStream>(*plain_, std::move(session)) : nullptr) {
  if (tls_) Await(tls_->Handshake());
}

Reply Client::Receive() {
  ResponseHead head = Await(reader_.ReadResponse());
  return {std::move(head), Await(reader_.ReadWholeBody(256_MiB))};
}

std::string Client::ReadUntil(std::string_view text) {
  std::string all;
  for (std::string bytes; all.find(text) == all.npos && !(bytes = Await(input_.Read())).empty();) {
    all += bytes;
  }
  return all;
}

std::string Client::ReadRest() {
  std::string all;
  try {
    for (std::string bytes; !(bytes = Await(input_.Read())).empty();) all += bytes;
  } catch (const Error& error) {
    return all + (error.code() == Code::kUnavailable ? "(reset)" : error.what());
  }
  return all + "(end)";
}

std::string Request(std::string_view line, std::string_view host, std::string_view headers,
                    std::string_view body) {
  const std::string length = body.empty() ? "" : Format("Content-Length: {}\r\n", body.size());
  return Format("{} HTTP/1.1\r\nHost: {}\r\n{}{}\r\n{}", line, host, headers, length, body);
}

GatewayTest::GatewayTest() {
  ConfigureLog({.level = LogLevel::kError});
  WriteFile(guest_ca_, identity_.certificate);
  WriteFile(origin_ca_, origin_.identity.certificate);
  guest_tls_.emplace(guest_ca_);
  config_.set_upstream_ca(origin_ca_);
  config_.add_dns_servers(resolver_.address);
  for (const char* name : {"api.test", "other.test", "a.cdn.test", "b.cdn.test"}) {
    resolver_.records[name] = {std::string(kMockPublicAddress)};
  }
  guest_ = [this](Stream& channel) { return link_->Serve(channel); };
}

void GatewayTest::StartGateway() {
  dialer_.emplace(config_, control_plane_);
  gateway_.Spawn(ServeConnections(ListenUnix(folder_ / "socket"), 100, [this](Fd worker) {
    return ServeOrders({config_, authority_, *dialer_, *this, *this}, std::move(worker));
  }));
}

void GatewayTest::Attach(std::string_view policy_json, const std::string& tenant) {
  if (gateway_.empty()) StartGateway();
  guest_tasks_.Cancel();
  link_ = std::make_unique<Link>(Link::Side::kResponder, 0);
  egress::Attachment::Terms terms{
      .gateway_socket = folder_ / "socket",
      .open_channel =
          [this] {
            auto [near, far] = SocketPair();
            guest_tasks_.Cancel();
            guest_tasks_.Spawn([this, port = std::make_shared<FdStream>(std::move(far))] {
              return guest_(*port);
            });
            return std::move(near);
          },
      .lease_end = [this] { return lease_end_; }};
  terms.attach.set_tenant(tenant);
  terms.attach.set_sandbox("box");
  terms.attach.set_generation(++generation_);
  *terms.attach.mutable_policy() = FromJson<Egress>(policy_json);
  attachment_ = std::make_unique<egress::Attachment>(std::move(terms));
  Await(attachment_->Ready());
}

SecretInfo& GatewayTest::SetSecret(std::string_view value, const std::string& name) {
  SecretContents& contents = secrets_[{"acme", name}] = {};
  contents.set_value(std::string(value));
  contents.mutable_info()->set_name(name);
  contents.mutable_info()->add_hosts("api.test");
  contents.mutable_info()->set_header("Authorization: Bearer {}");
  return *contents.mutable_info();
}

std::unique_ptr<Stream> GatewayTest::Dial(std::string_view host, uint32_t port) {
  EXPECT_TRUE(Eventually([&] { return link_->connected(); }));
  std::unique_ptr<Stream> stream = link_->Open();
  Await(stream->Write(egress::DialPreamble(host, port)));
  return stream;
}

Client GatewayTest::Tls(const std::string& host, const std::string& server_name, uint32_t port) {
  return {Dial(host, port),
          guest_tls_->NewSession(server_name.empty() ? host : server_name, Alpn::kHttp1)};
}

Reply GatewayTest::Get(const std::string& host, std::string_view path, std::string_view headers) {
  return Tls(host).Ask(Request(Format("GET {}", path), host, headers));
}

uint16_t GatewayTest::Forward(const std::string& host, uint16_t port) {
  EXPECT_TRUE(Eventually([&] { return link_->connected(); }));
  Fd listener = Listen("127.0.0.1:0");
  const uint16_t local_port = LocalEndpoint(listener).port;
  forwarders_.Spawn(ServeConnections(std::move(listener), 100, [=, this](Fd socket) -> Task<> {
    FdStream program(std::move(socket));
    const std::unique_ptr<Stream> stream = link_->Open();
    co_await stream->Write(egress::DialPreamble(host, port));
    co_await Failure(All(Copy(program, *stream), Copy(*stream, program)));
  }));
  return local_port;
}

HeaderContents GatewayTest::OpenHeaders(const std::string& tenant, const HeaderRule& rule) {
  return egress::UnsealHeaders(tenant, rule, sealing_.private_key);
}

Task<SecretContents> GatewayTest::Open(const std::string& tenant, const std::string& name) {
  if (!secrets_.contains({tenant, name})) Fail(Code::kNotFound, "no such secret");
  co_return secrets_.at({tenant, name});
}

Task<> GatewayTest::Append(const std::string&, const AuditLog& log, const std::string&) {
  if (audit_store_is_down_) Fail(Code::kUnavailable, "the store is down");
  if (audit_store_stall_) co_await Sleep(*audit_store_stall_);
  audit_.insert(audit_.end(), log.events().begin(), log.events().end());
}

}  // namespace bulkhead::gateway
