#include "api/client/revocations.h"
#include "api/client/sandbox_directory.h"
#include "api/e2b/network.h"
#include "api/guest_content.h"
#include "model/sandbox_spec.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

class StoredAccess : public testing::Test {
 protected:
  StoredAccess() { Await(store_.Open()); }

  void Put(const SandboxKey& key) {
    Await(store_.jobs.AddTenant(key.tenant));
    Await(store_.sandboxes.Replace(key, 0, NewSandboxRecord(key, {}, config_, WallNow())));
  }
  void Erase(const SandboxKey& key) {
    Await(store_.sandboxes.records(key.tenant).Erase(Await(store_.sandboxes.Get(key)).revision));
  }

  LocalServer nats_{LocalServer::kNats};
  TemporaryFolder data_;
  Config config_ = [this] { return StoreConfig(nats_, data_); }();
  Store store_{config_};
};

TEST_F(StoredAccess, ARequestEndsWithItsKeyEvenIfNoNoticeComes) {
  const LocalServer elsewhere(LocalServer::kNats);
  Nats deaf(elsewhere.url());
  JetStream silent(deaf);
  ApiKeys no_notices(silent);
  Callers callers(store_);
  Revocations revocations(callers, no_notices, store_.sandboxes, /*recheck=*/10ms);
  const ApiKey key = Await(store_.keys.Create(FromJson<ApiKey>(R"({"tenant": "a"})")));
  const auto revoke_and_wait = [&]() -> Task<HttpResponse> {
    co_await store_.keys.Revoke((co_await store_.keys.FindLive(key.id())).value());
    co_await Forever();
    co_return HttpResponse();
  };
  EXPECT_THAT(ErrorOf(revocations.Guard(Await(callers.Authenticate(key.key())), revoke_and_wait())),
              StartsWith("UNAUTHENTICATED"));
}

TEST_F(StoredAccess, TheDirectoryForgetsWhatHasGoneButNotThatAnIdWasShared) {
  const Tenant alice("alice");
  const Tenant bob("bob");
  const SandboxId shared("shared");
  const SandboxId own("own");
  for (const SandboxKey& key : {SandboxKey{alice, shared}, {bob, shared}, {alice, own}}) Put(key);
  SandboxDirectory first(store_);
  Await(first.Open());
  EXPECT_EQ(Await(first.FindTenant(own)), alice);
  Erase({alice, shared});
  Erase({alice, own});

  SandboxDirectory next(store_);
  Await(next.Open());
  EXPECT_EQ(Await(next.FindTenant(shared)), std::nullopt);
  EXPECT_THAT(Await(next.entries().Keys()), ElementsAre("shared"));
  EXPECT_EQ(Await(next.IdFor(bob, "k")), Await(first.IdFor(bob, "k")));
  EXPECT_NE(Await(next.IdFor(bob, "k")), Await(next.IdFor(alice, "k")));
}

TEST(GuestContent, KeepsOurCredentialsFromTheGuestAndLeavesItsOwn) {
  const Headers own{{{"Authorization", "Bearer its-own"},
                     {"X-API-Key", "its-own"},
                     {"X-Access-Token", "a-jwt.of.its-own"}}};
  Headers request = own;
  for (const std::string& key : {std::string("bh_1_2"), ToE2bKey("bh_1_2"), std::string("admin")}) {
    request.Add("authorization", "bearer  " + key);
    request.Add("x-api-key", key);
  }
  for (const char* name : {"X-Access-Token", "X-Bulkhead-Token", "E2B-Traffic-Access-Token"})
    request.Add(name, "tenant.1.2");
  RemoveCredentials(request, Tenant("tenant"), "admin");
  EXPECT_EQ(request.fields, own.fields);
}

TEST(GuestContent, LeavesACookieToItsOwnHost) {
  Headers reply{
      {{"set-cookie", "domain=1;Domain=a.test;\tDOMAIN = .a.test; Secure"}, {"Set-Cookie", ""}}};
  ConfineReply(reply, PageOrigin::kOwn);
  EXPECT_EQ(reply.fields,
            (Headers{{{"set-cookie", "domain=1; Secure"}, {"Set-Cookie", ""}}}.fields));
}

TEST(NetworkOptions, ReplaceWhatTheyCanSayAndDropANamedPolicyOnlyToCloseTheNetwork) {
  const auto present = FromJson<Egress>(
      R"({"policy": "p", "deny": [{"cidr": "11.0.0.0/8"}, {"cidr": "12.0.0.0/8", "ports": [22]}]})");
  const auto after = [&](std::string_view options) {
    const Egress wanted = e2b::ToReach(FromJson<e2b::NetworkOptions>(options), true);
    return UpdatedPolicy(present, e2b::ToUpdate(present, wanted)).ShortDebugString();
  };
  EXPECT_EQ(after("{}"),
            R"(deny { ports: 22 cidr: "12.0.0.0/8" } public_internet: true policy: "p")");
  EXPECT_EQ(after(R"({"allowInternetAccess": false})"), R"(deny { ports: 22 cidr: "12.0.0.0/8" })");
}

}  // namespace
}  // namespace bulkhead
