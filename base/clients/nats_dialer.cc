#include "base/clients/nats_dialer.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/clients/nats_jwt.h"
#include "base/crypto.h"
#include "base/json/writer.h"
#include "base/text/text.h"
#include "base/tls/channel.h"

namespace bulkhead {
namespace {

using Json = nlohmann::json;

constexpr uint16_t kNatsPort = 4222;

Task<NatsOperation> ReadOperation(BufferedReader& input) {
  for (;;) {
    if (std::optional<NatsOperation> operation = ParseOperation(input.buffered())) {
      input.Consume(operation->size);
      co_return std::move(*operation);
    }
    if (!co_await input.Fill()) Fail(Code::kUnavailable, "the server hung up");
  }
}

// It comes in clear, and nothing follows it until the client has spoken.
Task<std::string> ReadInfo(const Fd& socket) {
  FdStream stream(Duplicate(socket));
  BufferedReader input(stream);
  co_return (co_await ReadOperation(input)).message.data;
}

// The member, if it is there and of that type.
template <class T>
T Member(const Json& object, const char* name, T otherwise) {
  try {
    return object.value(name, otherwise);
  } catch (const Json::exception&) {
    return otherwise;
  }
}

template <class Function>
void UseSetting(std::string_view key, Function use) {
  try {
    use();
  } catch (const Error& error) {
    Fail(Code::kInvalidArgument, "cannot use {}: {}", key, error.what());
  }
}

Json ConnectOptions(std::string_view login, const Path& credentials, const Json& info) {
  Json options = {{"verbose", false}, {"pedantic", false}, {"protocol", 1},
                  {"headers", true},  {"lang", "C++"},     {"no_responders", true}};
  if (const auto [user, password] = Cut(login, ':'); user != login) {
    options.update({{"user", user}, {"pass", password}});
  } else if (!login.empty()) {
    options["auth_token"] = login;
  }
  if (!credentials.empty()) {  // It is read each time, since it may have been renewed.
    const NatsCredentials user(ReadFile(credentials, 1_MiB));
    options["jwt"] = user.jwt();
    options["sig"] = user.Sign(Member<std::string>(info, "nonce", ""));
  }
  return options;
}

}  // namespace

NatsDialer::NatsDialer(const ServerAccess& access)
    : access_(access),
      insists_on_tls_(ToLower(access.url).find("tls://") != std::string::npos ||
                      access.names_tls_files()),
      tls_(insists_on_tls_ ? NewTlsClient(access, "nats") : nullptr) {
  if (const Path file = access.credentials_file; !file.empty())
    UseSetting("nats.credentials_file",
               [&] { std::ignore = NatsCredentials(ReadFile(file, 1_MiB)); });

  for (const std::string_view url : Split(access.url, ',')) {
    if (!Trim(url).empty())
      UseSetting("nats.url", [&] { servers_.push_back(ParseUrl(Trim(url))); });
  }
  if (servers_.empty()) servers_.push_back(ParseUrl("localhost"));
  std::ranges::shuffle(servers_, std::minstd_rand(RandomNumber()));
}

// As other NATS clients do, it needs no scheme, and takes a password as it is written.
NatsDialer::Server NatsDialer::ParseUrl(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != url.npos) url.remove_prefix(scheme + 3);
  const size_t at = url.rfind('@');
  const Endpoint endpoint = Endpoint::Parse(Cut(url.substr(at + 1), '/').first, kNatsPort);
  return {endpoint, endpoint.host, std::string(url.substr(0, at == url.npos ? 0 : at))};
}

Task<std::unique_ptr<NatsChannel>> NatsDialer::Dial() {
  std::ranges::rotate(servers_, servers_.begin() + 1);
  const Server server = servers_.back();
  Fd socket = co_await WithDeadline(2s, "connecting", Connect(server.endpoint));
  std::string info = co_await WithDeadline(2s, "the server's greeting", ReadInfo(socket));
  auto channel = co_await WithDeadline(10s, "signing in", SignIn(server, std::move(socket), info));
  NoteCluster(info);
  co_return channel;
}

Task<std::unique_ptr<NatsChannel>> NatsDialer::SignIn(Server server, Fd socket, std::string info) {
  const Json offered = Json::parse(info, nullptr, /*allow_exceptions=*/false);
  const bool secure = insists_on_tls_ || Member(offered, "tls_required", false);
  if (secure && !Member(offered, "tls_required", false) && !Member(offered, "tls_available", false))
    Fail(Code::kUnauthenticated, "the server offers no TLS");

  const std::string own_host = LocalEndpoint(socket).host;
  if (secure && !tls_) tls_ = NewTlsClient(access_, "nats");
  OpenSsl<SSL> session = secure ? tls_->NewSession(server.certified_name, Alpn::kNone) : nullptr;
  const auto greet = [&]() -> Task<std::unique_ptr<NatsChannel>> {
    std::unique_ptr<NatsChannel> channel(
        new NatsChannel{.stream = co_await OpenChannel(std::move(socket), std::move(session)),
                        .max_payload = Member<size_t>(offered, "max_payload", 1_MiB),
                        .own_host = own_host});
    const Json options = ConnectOptions(server.login, access_.credentials_file, offered);
    co_await channel->stream->Write(Format("CONNECT {}\r\nPING\r\n", WriteJson(options)));
    for (;;) {
      const NatsOperation answer = co_await ReadOperation(channel->input);
      if (answer.kind == NatsOperation::Kind::kPong) co_return channel;
      if (answer.kind == NatsOperation::Kind::kError)
        Fail(Code::kUnauthenticated, "the server says {}", answer.message.data);
    }
  };
  try {
    co_return co_await greet();
  } catch (const Error& error) {
    throw Error(secure ? Code::kUnauthenticated : error.code(), error.what());
  }
}

void NatsDialer::NoteCluster(std::string_view info) {
  const auto urls = Member<std::vector<std::string>>(
      Json::parse(info, nullptr, /*allow_exceptions=*/false), "connect_urls", {});
  if (urls.empty()) return;
  const Server speaker = servers_.back();
  servers_.pop_back();
  std::erase_if(servers_, [](const Server& server) { return !server.configured; });
  servers_.push_back(speaker);
  for (const std::string& url : urls) {
    Server node = ParseUrl(url);
    const auto is_it = [&](const Server& known) {
      return known.endpoint.ToString() == node.endpoint.ToString();
    };
    if (std::ranges::any_of(servers_, is_it)) continue;
    node.certified_name = CertifiedName(node.endpoint.host, speaker.certified_name);
    node.login = speaker.login;
    node.configured = false;
    servers_.insert(servers_.end() - 1, std::move(node));
  }
}

}  // namespace bulkhead
