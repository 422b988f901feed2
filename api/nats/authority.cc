#include "api/nats/authority.h"

#include "api/nats/relay.h"
#include "base/async/combinators.h"
#include "base/http/message.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

using Json = nlohmann::json;

constexpr const char* kAccount = "$SYS";
// A client's user is this, its tenant and its key's id, with dots.
constexpr std::string_view kUserPrefix = "key";
constexpr size_t kMostAtOnce = 256;

Json PermissionsOf(const Caller& caller) {
  const std::string& tenant = caller.tenant.str();
  Json readable = Json::array({InboxPrefixOf(caller.tenant) + ".>"});
  for (const char* kind : kRelayedKinds)
    readable.push_back(Format("bulkhead.{}.{}.>", kind, tenant));
  const Json publish = caller.role >= Role::kRunner
                           ? Json{{"allow", Json::array({JobQueue::InboxSubject(tenant)})}}
                           : Json{{"deny", Json::array({">"})}};
  return {{"type", "user"}, {"pub", publish}, {"sub", {{"allow", readable}}},
          {"subs", -1},     {"data", -1},     {"payload", -1}};
}

class Authority {
 public:
  Authority(System& system, Nats& nats) : system_(system), nats_(nats) {}

  // The servers are asked who is connected, since the api that admitted a client may have gone.
  Task<> KeepDisconnectingRevoked() {
    for (;; co_await Within(5s, doubt_)) {
      nats_.Publish({.subject = "$SYS.REQ.SERVER.PING.CONNZ",
                     .data = Json{{"auth", true}, {"acc", kAccount}, {"limit", kMostListed}}.dump(),
                     .reply_to = inbox_});
    }
  }

 private:
  static constexpr int kMostListed = 1000;

  Task<> Answer(NatsMessage request) {
    const Json asked = ClaimsOfJwt(request.data).at("nats");
    const Json& given = asked.at("connect_opts");
    const std::string key = given.value("pass", given.value("auth_token", ""));
    Json answer = {{"sub", asked.at("user_nkey")},
                   {"aud", asked.at("server_id").at("id")},
                   {"nats", {{"type", "authorization_response"}}}};
    std::optional<Caller> caller;
    if (const auto error = co_await Failure(StoreResult(system_.Authenticate(key), caller))) {
      answer["nats"]["error"] = error->what();
    } else {
      answer["nats"]["jwt"] = issuer_.Sign(
          {{"sub", asked.at("user_nkey")},
           {"aud", kAccount},
           {"name", Format("{}.{}.{}", kUserPrefix, caller->tenant.str(), caller->key_id)},
           {"nats", PermissionsOf(*caller)}});
    }
    nats_.Publish({request.reply_to, issuer_.Sign(answer)});
  }

  // Of one server.
  Task<> Review(NatsMessage listing) {
    std::map<std::string, bool> is_good;
    for (Json page = Json::parse(listing.data).at("data");;) {
      const std::string server = "$SYS.REQ.SERVER." + page.at("server_id").get<std::string>();
      for (const Json& connection : page.at("connections")) {
        const std::string user = connection.value("authorized_user", "");
        if (!is_good.contains(user)) is_good[user] = co_await MayStay(user);
        if (!is_good[user])
          co_await nats_.Request({server + ".KICK", Json{{"cid", connection.at("cid")}}.dump()});
      }
      if (page.at("connections").size() < kMostListed) co_return;
      const Json next = {{"auth", true},
                         {"acc", kAccount},
                         {"limit", kMostListed},
                         {"offset", page.value("offset", 0) + kMostListed}};
      page =
          Json::parse((co_await nats_.Request({server + ".CONNZ", next.dump()})).data).at("data");
    }
  }

  Task<bool> MayStay(std::string user) {
    const std::vector<std::string_view> parts = Split(user, '.');
    if (parts.size() != 3 || parts[0] != kUserPrefix) co_return true;
    co_return (co_await system_.callers.Find(Tenant(parts[1]), std::string(parts[2]))).has_value();
  }

  // Strangers can cause any number of these. One that is dropped times out at the server.
  Nats::Handler Spawning(TaskSet& tasks, Task<> (Authority::*handle)(NatsMessage)) {
    return [this, &tasks, handle](NatsMessage message) {
      if (tasks.size() < kMostAtOnce)
        tasks.Spawn(Discard(Failure((this->*handle)(std::move(message)))));
    };
  }

  System& system_;
  Nats& nats_;
  const NatsIssuer issuer_ = IssuerFor(system_.config.nats());
  const std::string inbox_ = nats_.NewInbox();
  Signal doubt_;
  TaskSet answers_;
  TaskSet reviews_;
  const Nats::Subscription requests_ =
      nats_.Subscribe("$SYS.REQ.USER.AUTH", Spawning(answers_, &Authority::Answer), kApiGroup);
  const Nats::Subscription listings_ =
      nats_.Subscribe(inbox_, Spawning(reviews_, &Authority::Review));
  const Nats::Subscription revocations_ =
      system_.store.keys.WatchRevocations([this](const ApiKey&) { doubt_.Notify(); });
};

}  // namespace

std::string InboxPrefixOf(const Tenant& tenant) { return "_INBOX." + tenant.str(); }

NatsIssuer IssuerFor(const Config::Nats& config) {
  const std::string_view first = Trim(Cut(config.system_url(), ',').first);
  const std::string password =
      Url::Parse(first, first.starts_with("tls:") ? "tls" : "nats", 4222).password;
  if (password.empty()) Fail(Code::kInvalidArgument, "nats.system_url needs a user and a password");
  return NatsIssuer(password);
}

Task<> RunNatsAuthority(System& system, Nats& nats) {
  Authority authority(system, nats);
  co_await authority.KeepDisconnectingRevoked();
}

}  // namespace bulkhead
