#include "gateway/secrets/keyring.h"

#include "base/log.h"
#include "base/text/text.h"
#include "gateway/http/inspect.h"
#include "gateway/policy/refusal.h"
#include "model/egress/header_rule.h"

namespace bulkhead::gateway {
namespace {

void RequireBinding(const Credential& secret, const std::string& name, const egress::Host& host) {
  if (secret.IsBoundTo(host)) return;
  Refuse(AuditEvent::SECRET_UNAVAILABLE, "the secret {} is not bound to {}", Quote(name),
         host.text());
}

}  // namespace

Task<std::shared_ptr<const Credential>> Keyring::Get(const std::string& name,
                                                     const egress::Host& host) {
  std::shared_ptr<const Credential> secret = co_await Open(name);
  RequireBinding(*secret, name, host);
  co_return secret;
}

Task<std::vector<std::shared_ptr<const Credential>>> Keyring::GetHeaders(HeaderRule rule,
                                                                         const egress::Host& host) {
  HeaderContents contents;
  try {
    contents = vault_.OpenHeaders(tenant_, rule);
  } catch (const Error& error) {
    Refuse(AuditEvent::SECRET_UNAVAILABLE, "{}", error.what());
  }
  std::vector<std::shared_ptr<const Credential>> headers;
  for (const auto& [name, value] : contents.headers()) {
    const auto header = std::make_shared<Credential>(name);
    for (const egress::ValuePiece& piece : egress::SplitHeaderValue(value)) {
      if (!piece.names_secret) {
        header->AppendText(piece.text, piece.text == value && IsCredentialHeader(name));
        continue;
      }
      const std::shared_ptr<const Credential> secret = co_await Open(piece.text);
      if (!secret->unbound()) RequireBinding(*secret, piece.text, host);
      if (secret->signs_webhooks())
        Refuse(AuditEvent::SECRET_UNAVAILABLE, "the secret {} only signs webhooks",
               Quote(piece.text));
      header->AppendSecret(*secret);
    }
    headers.push_back(header);
  }
  co_return headers;
}

Task<std::shared_ptr<const Credential>> Keyring::Open(const std::string& name) {
  Entry& entry = entries_[name];
  if (const Time now = Now(); now >= entry.stale_at) {
    try {
      entry = {std::make_shared<Credential>(co_await vault_.Open(tenant_, name)), now + 1s};
    } catch (const Error& error) {
      if (error.code() == Code::kNotFound) {
        Refuse(AuditEvent::SECRET_UNAVAILABLE, "there is no secret named {}", Quote(name));
      }
      LogWarning("cannot open a secret",
                 {{"tenant", tenant_}, {"secret", name}, {"error", error.what()}});
      Refuse(AuditEvent::SECRET_UNAVAILABLE, "the gateway cannot open the secret {}", Quote(name));
    }
  }
  co_return entry.credential;
}

}  // namespace bulkhead::gateway
