#include "store/records/secrets.h"

#include "base/text/text.h"
#include "model/egress/secret.h"

namespace bulkhead {
namespace {

std::string KeyOfSecret(const Tenant& tenant, std::string_view name) {
  egress::CheckSecretName(name);
  return Format("{}.{}", tenant.str(), name);
}

}  // namespace

Task<> Secrets::Put(const Tenant& tenant, const SecretRecord& record,
                    std::optional<uint32_t> replaced) {
  const std::string key = KeyOfSecret(tenant, record.info().name());
  std::optional<uint64_t> revision;
  if (replaced) {
    const auto present = co_await bucket_.GetOrEmpty(key);
    if (present->has_info() != (*replaced > 0) || present->info().version() != *replaced) {
      Fail(Code::kConflict, "the secret {} {}", Quote(record.info().name()),
           *replaced > 0 ? "was changed meanwhile" : "exists already");
    }
    revision = present.revision;
  }
  co_await bucket_.Put(key, record, revision);
}

Task<SecretRecord> Secrets::Get(const Tenant& tenant, const std::string& name) {
  const auto found = co_await bucket_.Get(KeyOfSecret(tenant, name));
  if (!found || !found->value.has_info()) {
    Fail(Code::kNotFound, "there is no secret named {}", Quote(name));
  }
  co_return found->value;
}

Task<SecretInfo> Secrets::Remove(const Tenant& tenant, const std::string& name) {
  const SecretRecord last = co_await Get(tenant, name);
  co_await bucket_.Put(KeyOfSecret(tenant, name), SecretRecord());
  co_return last.info();
}

Task<std::vector<SecretInfo>> Secrets::List(const Tenant& tenant) {
  std::vector<SecretInfo> list;
  for (const std::string& key : co_await bucket_.Keys()) {
    if (Cut(key, '.').first != tenant.str()) continue;
    const auto found = co_await bucket_.Get(key);
    if (found && found->value.has_info()) list.push_back(found->value.info());
  }
  co_return list;
}

Task<> Secrets::EraseAllOf(const Tenant& tenant) {
  return bucket_.EraseIf([tenant](std::string_view key, const SecretRecord&) {
    return Cut(key, '.').first == tenant.str();
  });
}

}  // namespace bulkhead
