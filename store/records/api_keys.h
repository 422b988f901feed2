// API keys. Only a key's SHA-256 is stored; a key is random, so a slow hash would add nothing.
#pragma once

#include "base/async/task_set.h"
#include "model/names.h"
#include "schemas/store.pb.h"
#include "schemas/tenant_store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

// "bh_<id>_<secret>"
std::string NewApiKeyText();
// Some of E2B's SDKs take only "e2b_" and hexadecimal digits, so any key can be spelled that way.
std::string ToE2bKey(std::string_view key);
// Any other text is returned as it is.
std::string FromE2bKey(std::string_view text);

class ApiKeys {
 public:
  explicit ApiKeys(JetStream& jetstream)
      : bucket_(jetstream, "keys"),
        last_revoked_(jetstream, "revocations"),
        uses_(jetstream, "key_uses") {}

  Task<> Ensure() { return All(bucket_.Ensure(), last_revoked_.Ensure(), uses_.EnsureIfPresent()); }

  // The only time that the key's text is known.
  Task<ApiKey> Create(ApiKey wanted);
  // These two give nothing if the key is unknown or revoked. It may have expired.
  Task<std::optional<KeyRecord>> Authenticate(std::string_view text);
  Task<std::optional<KeyRecord>> FindLive(const std::string& id);
  // It stores that in the background, at most once a minute.
  void NoteUse(const std::string& id);
  // Those of one tenant, or of all.
  Task<std::vector<ApiKey>> List(std::optional<Tenant> tenant = {});
  // Revoked ones too, earliest first.
  Task<std::vector<Versioned<KeyRecord>>> ChangedAfter(uint64_t revision);

  Task<ApiKey> Revoke(KeyRecord record);
  Task<> EraseAllOf(const Tenant& tenant);
  // Those that 0.1 revoked do not count.
  Task<bool> AnyWasRevoked(const Tenant& tenant);
  // Those made while NATS is out of reach are missed.
  Nats::Subscription WatchRevocations(std::function<void(const ApiKey&)> handler);

 private:
  Bucket<KeyRecord> bucket_;
  Bucket<KeyRecord> last_revoked_;  // By tenant.
  Bucket<KeyUse> uses_;
  std::map<std::string, Time> noted_at_;
  TaskSet notes_;
};

}  // namespace bulkhead
