#include "store/records/sandboxes.h"

#include "base/log.h"
#include "base/text/text.h"
#include "model/sandbox_state.h"

namespace bulkhead {

Task<std::optional<StoredSandbox>> Sandboxes::Find(const SandboxKey& key) {
  auto found = co_await records(key.tenant).Get(key.id.str());
  if (found && found->value.sandbox().state() == Sandbox::DELETED) co_return std::nullopt;
  co_return found;
}

Task<StoredSandbox> Sandboxes::Get(const SandboxKey& key) {
  if (auto found = co_await Find(key)) co_return std::move(*found);
  Fail(Code::kNotFound, "there is no sandbox {}", Quote(key.id.str()));
}

Task<StoredSandbox> Sandboxes::GetCurrent(const SandboxKey& key) {
  for (;;) {
    StoredSandbox record = co_await Get(key);
    if (!Allows(record.value, SandboxStep::kCrash) || co_await leases_.IsHeld(record->worker()))
      co_return record;
    SandboxRecord crashed = record.value;
    Apply(crashed, SandboxStep::kCrash, Format("its worker {} went away", record->worker().name()));
    if (const auto stored = co_await Replace(key, record.revision, crashed)) {
      LogWarning("a sandbox lost its worker",
                 {{"sandbox", key.id.str()}, {"snapshot", crashed.sandbox().snapshot_id()}});
      Announce(key.tenant, SandboxEvent::CRASHED, crashed);
      co_return *stored;
    }
  }
}

Task<std::optional<StoredSandbox>> Sandboxes::Replace(const SandboxKey& key, uint64_t known,
                                                      SandboxRecord record) {
  Bucket<SandboxRecord> bucket = records(key.tenant);
  std::optional<uint64_t> revision;
  const auto error = co_await Failure(
      Retry([&]() -> Task<> { revision = co_await bucket.Put(key.id.str(), record, known); }, 10s));
  if (!error) co_return StoredSandbox{std::move(record), *revision};
  if (error->code() != Code::kConflict) throw Error(*error);
  // The conflict may be with our own write, whose reply was lost.
  record.set_format(kStoreFormat);
  auto present = co_await bucket.Get(key.id.str());
  if (present && ToCanonicalBinary(present->value) == ToCanonicalBinary(record)) co_return present;
  co_return std::nullopt;
}

Task<SandboxRecord> Sandboxes::Change(const SandboxKey& key, StoredSandbox known,
                                      SandboxEvent::Type event,
                                      std::function<void(SandboxRecord&)> change) {
  change(known.value);
  if (!co_await Replace(key, known.revision, known.value))
    Fail(Code::kUnavailable, "sandbox {} keeps changing", key.id.str());
  Announce(key.tenant, event, known.value);
  co_return std::move(known.value);
}

void Sandboxes::Announce(const Tenant& tenant, SandboxEvent::Type type,
                         const SandboxRecord& record) {
  SandboxEvent event;
  event.set_type(type);
  Sandbox& sandbox = *event.mutable_sandbox() = record.sandbox();
  sandbox.clear_access_token();
  sandbox.clear_agent_token();
  sandbox.clear_env();
  jetstream_.nats().Publish(
      {.subject = Format("bulkhead.sandboxes.{}.{}", tenant.str(), sandbox.id()),
       .data = ToJson(event)});
}

}  // namespace bulkhead
