#include "gateway/secrets/stored_vault.h"

#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/io/files.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "model/egress/header_rule.h"
#include "model/egress/secret.h"

namespace bulkhead::gateway {

StoredVault::StoredVault(const Config::Gateway& config, Secrets& sealed, std::string private_key)
    : config_(config), sealed_(sealed), private_key_(std::move(private_key)) {
  // The files may be mounted later, so their entries are checked with a value that suits any use.
  const std::string stand_in = "whsec_" + ToBase64(std::string(24, 'x'));
  for (const auto& [name, entry] : config.secrets()) {
    try {
      if (entry.file().empty()) Fail(Code::kInvalidArgument, "it needs a file");
      egress::CheckSecret(egress::DescribeSecretFile(name, entry), stand_in);
    } catch (const Error& error) {
      Fail(error.code(), "gateway.secrets, {}: {}", Quote(name), error.what());
    }
  }
}

Task<SecretContents> StoredVault::Open(const std::string& tenant, const std::string& name) {
  const Config::Gateway::SecretFile* const entry = egress::FindSecretFile(config_, tenant, name);
  if (!entry) {
    const Tenant owner(tenant);
    const SecretRecord record = co_await Retry([&] { return sealed_.Get(owner, name); }, 5s);
    co_return egress::Unseal(tenant, name, record, private_key_);
  }
  SecretContents contents;
  *contents.mutable_info() = egress::DescribeSecretFile(name, *entry);
  const std::string text = co_await Offload([file = entry->file()] {
    if (!Exists(file)) Fail(Code::kUnavailable, "{} is missing", Quote(file));
    return ReadTextFile(file, 64_KiB);
  });
  contents.set_value(std::string(Trim(text)));
  co_return contents;
}

HeaderContents StoredVault::OpenHeaders(const std::string& tenant, const HeaderRule& rule) {
  return egress::UnsealHeaders(tenant, rule, private_key_);
}

}  // namespace bulkhead::gateway
