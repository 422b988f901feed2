#include "gateway/stored_audit.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/log.h"

namespace bulkhead::gateway {

StoredAudit::StoredAudit(AuditLogs& logs, Path journal)
    : logs_(logs), journal_(std::move(journal)) {
  one_event_.add_events();
  MakeFolder(journal_);
  for (const auto& file : std::filesystem::directory_iterator(journal_))
    leftovers_.emplace(file.last_write_time(), file);
}

StoredAudit::~StoredAudit() {
  for (auto& [id, journal] : open_) Write(journal);
}

// Logs that are joined read as one, so a batch's file needs no framing.
void StoredAudit::Note(const std::string& tenant, const AuditEvent& event,
                       const std::string& batch_id) {
  Journal& journal = open_[batch_id];
  if (journal.path.empty()) journal.path = FileOf(tenant, batch_id);
  one_event_.mutable_events(0)->CopyFrom(event);
  one_event_.AppendToString(&journal.unwritten);
  if (writer_.empty()) writer_.Spawn(WriteJournals());
}

// Before the loop waits again, and so with one call for all that a busy round has noted.
Task<> StoredAudit::WriteJournals() {
  co_await Yield();
  for (auto& [id, journal] : open_) Write(journal);
}

void StoredAudit::Write(Journal& journal) try {
  if (journal.unwritten.empty()) return;
  const std::string events = std::exchange(journal.unwritten, {});
  if (!journal.file) journal.file = OpenFile(journal.path, O_WRONLY | O_CREAT | O_APPEND);
  WriteAll(journal.file.get(), events);
} catch (const Error& error) {  // The batch itself may still be stored.
  LogDebug("cannot write an audit event to the journal", {{"error", error.what()}});
}

Task<> StoredAudit::Append(const std::string& tenant, const AuditLog& log,
                           const std::string& batch_id) {
  if (auto journal = open_.extract(batch_id)) Write(journal.mapped());
  co_await logs_.Append(Tenant(tenant), log, batch_id);
  RemoveTree(FileOf(tenant, batch_id));
}

void StoredAudit::Announce(const std::string& tenant, const Alert& alert) {
  if (Tenant::IsValid(tenant) && JobId::IsValid(alert.sandbox()))
    logs_.Announce(Tenant(tenant), alert);
}

Task<> StoredAudit::StoreLeftovers() {
  const auto store = [this](const Path& file) -> Task<> {
    AuditLog log;
    // A full disk or a power cut may have torn the last event.
    if (!log.ParseFromString(ReadFile(file)) && !log.events().empty())
      log.mutable_events()->RemoveLast();
    if (log.events().empty()) co_return RemoveTree(file);
    co_await Append(file.stem(), log, file.extension().native().substr(1));
  };
  for (const auto& leftover : std::exchange(leftovers_, {})) {
    if (const auto error = co_await Failure(Retry([&] { return store(leftover.second); }))) {
      LogError("cannot store the audit events of an earlier gateway",
               {{"file", leftover.second.native()}, {"error", error->what()}});
    }
  }
}

Path StoredAudit::FileOf(const std::string& tenant, const std::string& batch_id) const {
  return journal_ / Format("{}.{}", Tenant(tenant).str(), batch_id);
}

}  // namespace bulkhead::gateway
