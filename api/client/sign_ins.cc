#include "api/client/sign_ins.h"

#include "base/crypto.h"
#include "base/messages.h"

namespace bulkhead {
namespace {

std::string KeyOfTicket(std::string_view ticket) { return "ticket." + Sha256Hex(ticket); }

std::string KeyOfSession(std::string_view session) { return "session." + Sha256Hex(session); }

// The digest itself is what a key's tokens are made from.
std::string MarkOf(const Caller& caller) { return Sha256Hex("sign-in " + caller.key_digest); }

SignInRecord RecordFor(const Caller& caller, Duration life) {
  SignInRecord record;
  record.set_tenant(caller.key.tenant());
  record.set_key_id(caller.key_id);
  record.set_key_mark(MarkOf(caller));
  *record.mutable_expires_at() = ToTimestamp(WallNow() + life);
  return record;
}

}  // namespace

Task<std::string> SignIns::IssueTicket(const Caller& caller) {
  std::string ticket = RandomHex(20);
  co_await store_.sign_ins.Put(KeyOfTicket(ticket), RecordFor(caller, kTicketLife));
  co_return ticket;
}

Task<> SignIns::Redeem(std::string_view ticket, std::string_view session) {
  const std::string key = KeyOfTicket(ticket);
  const auto record = co_await store_.sign_ins.Get(key);
  std::optional<Caller> holder;
  if (record) holder = co_await HolderOf(record->value);
  if (!holder || !co_await store_.sign_ins.TryPut(key, {}, record->revision))
    Fail(Code::kUnauthenticated, "this link has been used, or has expired");
  co_await store_.sign_ins.Put(KeyOfSession(session), RecordFor(*holder, kSessionLife));
}

Task<Caller> SignIns::Authenticate(std::string_view session) {
  if (const auto record = co_await store_.sign_ins.Get(KeyOfSession(session))) {
    if (const std::optional<Caller> holder = co_await HolderOf(record->value)) {
      store_.keys.NoteUse(holder->key_id);
      co_return *holder;
    }
  }
  Fail(Code::kUnauthenticated, "this sign-in has ended");
}

Task<> SignIns::End(std::string_view session) {
  if (const auto record = co_await store_.sign_ins.Get(KeyOfSession(session)))
    co_await store_.sign_ins.Erase(record->revision);
}

// A ticket that is spent has an empty record, which has long expired.
Task<std::optional<Caller>> SignIns::HolderOf(const SignInRecord& record) {
  if (FromTimestamp(record.expires_at()) <= WallNow()) co_return std::nullopt;
  std::optional<Caller> holder = co_await callers_.Find(Tenant(record.tenant()), record.key_id());
  if (holder && MarkOf(*holder) != record.key_mark()) holder.reset();
  co_return holder;
}

}  // namespace bulkhead
