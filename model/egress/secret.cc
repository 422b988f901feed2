#include "model/egress/secret.h"

#include <sodium.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/error.h"
#include "base/messages.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "model/egress/host.h"
#include "model/names.h"

namespace bulkhead::egress {
namespace {

constexpr uint32_t kSecretFormat = 1;
constexpr size_t kMaxSecretBytes = 16 << 10;

void RequireOfSecret(bool holds, std::string_view complaint) {
  if (!holds) Fail(Code::kInvalidArgument, "{}", complaint);
}

bool IsWord(std::string_view text) { return IsName(text, 64); }

bool IsOneLine(std::string_view text) {
  return text.size() <= kMaxSecretBytes &&
         std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

void CheckHeaderTemplate(std::string_view header) {
  const auto [name, value] = Cut(header, ':');
  RequireOfSecret(IsWord(name) && IsOneLine(value) && value.find("{}") != value.npos,
                  "a secret's header looks like 'Authorization: Bearer {}'");
  CheckSecretHeader(name, value);
}

unsigned char* Raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string DecodeSealingKey(std::string_view text) {
  std::string key = FromBase64(text).value_or("");
  if (sodium_init() < 0 || key.size() != crypto_box_PUBLICKEYBYTES) {
    Fail(Code::kInternal, "a sealing key is 32 bytes in Base64");
  }
  return key;
}

std::string PublicKeyOf(std::string private_key) {
  std::string public_key(crypto_box_PUBLICKEYBYTES, '\0');
  crypto_scalarmult_base(Raw(public_key), Raw(private_key));
  return public_key;
}

}  // namespace

void CheckSecretName(std::string_view name) {
  RequireOfSecret(IsWord(name),
                  Quote(name) + " is not a secret's name: use up to 64 letters, digits, - and _");
}

void CheckSecretHeader(std::string_view name, std::string_view value) {
  RequireOfSecret(IsWord(name), Quote(name) + " is not a header's name");
  RequireOfSecret(IsOneLine(value), "a header's value is one line of up to 16 KiB");
  const std::string folded = ReplaceAll(ToLower(name), "_", "-");
  for (const std::string_view reserved :
       {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te"}) {
    RequireOfSecret(folded != reserved, "that header cannot carry a secret");
  }
}

void CheckSecret(const SecretInfo& info, std::string_view value) {
  CheckSecretName(info.name());
  RequireOfSecret(info.hosts().empty() == info.unbound() && info.hosts_size() <= 100,
                  "a secret is bound to at least one host, and at most 100");
  for (const std::string& text : info.hosts()) {
    const std::optional<Host> host = Host::Parse(text);
    RequireOfSecret(host && !host->address(),
                    Quote(text) + " is not one host's name, such as api.example.com");
  }
  RequireOfSecret(
      int{!info.header().empty()} + int{!info.basic_user().empty()} + info.signs_webhooks() +
              info.unbound() ==
          1,
      "a secret is used in exactly one way: in a header, as a Basic password, or to sign webhooks");
  if (!info.header().empty()) CheckHeaderTemplate(info.header());
  RequireOfSecret(IsOneLine(info.basic_user()) && info.basic_user().find(':') == std::string::npos,
                  "a Basic user name has no colon or control character");
  RequireOfSecret(!value.empty() && IsOneLine(value) && Trim(value) == value,
                  "a secret's value is one line of up to 16 KiB, with no space at either end");
  if (info.signs_webhooks()) WebhookKey(value);
}

const Config::Gateway::SecretFile* FindSecretFile(const Config::Gateway& config,
                                                  const std::string& tenant,
                                                  const std::string& name) {
  const auto entry = config.secrets().find(name);
  return entry != config.secrets().end() && entry->second.tenant() == tenant ? &entry->second
                                                                             : nullptr;
}

SecretInfo DescribeSecretFile(const std::string& name, const Config::Gateway::SecretFile& file) {
  SecretInfo info;
  info.set_name(name);
  *info.mutable_hosts() = file.hosts();
  info.set_header(file.header());
  info.set_basic_user(file.basic_user());
  info.set_signs_webhooks(file.signs_webhooks());
  return info;
}

std::string WebhookKey(std::string_view value) {
  const auto [prefix, encoded] = Cut(value, '_');
  std::string key = FromBase64(encoded).value_or("");
  RequireOfSecret(prefix == "whsec" && key.size() >= 24 && key.size() <= 64,
                  "a secret that signs webhooks is whsec_ and then 24 to 64 bytes in Base64");
  return key;
}

SealingKeys SealingKeys::Generate() {
  const std::string private_key = RandomBytes(crypto_box_SECRETKEYBYTES);
  return {ToBase64(PublicKeyOf(private_key)), ToBase64(private_key)};
}

std::string SealBytes(std::string plain, std::string_view public_key) {
  std::string key = DecodeSealingKey(public_key);
  std::string sealed(plain.size() + crypto_box_SEALBYTES, '\0');
  if (crypto_box_seal(Raw(sealed), Raw(plain), plain.size(), Raw(key)) != 0) {
    Fail(Code::kInternal, "the sealing key is unusable");
  }
  return sealed;
}

std::optional<std::string> UnsealBytes(std::string sealed, std::string_view private_key) {
  std::string key = DecodeSealingKey(private_key);
  std::string public_key = PublicKeyOf(key);
  std::string plain(sealed.size() - std::min<size_t>(sealed.size(), crypto_box_SEALBYTES), '\0');
  if (crypto_box_seal_open(Raw(plain), Raw(sealed), sealed.size(), Raw(public_key), Raw(key)) != 0)
    return std::nullopt;
  return plain;
}

SecretRecord Seal(const std::string& tenant, const SecretInfo& info, const std::string& value,
                  std::string_view public_key) {
  CheckSecret(info, value);
  SecretContents contents;
  contents.set_tenant(tenant);
  *contents.mutable_info() = info;
  contents.set_value(value);
  SecretRecord record;
  record.set_format(kSecretFormat);
  *record.mutable_info() = info;
  record.set_sealed(SealBytes(contents.SerializeAsString(), public_key));
  return record;
}

SecretRecord Seal(const std::string& tenant, const std::string& name, const SecretSpec& spec,
                  std::string_view public_key) {
  SecretInfo info;
  info.set_name(name);
  *info.mutable_hosts() = spec.hosts();
  info.set_header(spec.header());
  info.set_basic_user(spec.basic_user());
  info.set_signs_webhooks(spec.signs_webhooks());
  *info.mutable_updated_at() = ToTimestamp(WallNow());
  return Seal(tenant, info, spec.value(), public_key);
}

SecretContents Unseal(const std::string& tenant, const std::string& name,
                      const SecretRecord& record, std::string_view private_key) {
  SecretContents contents;
  if (!contents.ParseFromString(UnsealBytes(record.sealed(), private_key).value_or("")) ||
      contents.tenant() != tenant || contents.info().name() != name) {
    Fail(Code::kPermissionDenied, "the secret {} was sealed for someone else; set it again",
         Quote(name));
  }
  return contents;
}

}  // namespace bulkhead::egress
