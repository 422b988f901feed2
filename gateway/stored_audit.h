// Audit events on their way to JetStream. Until their batch is stored they are also in a file, from
// which the next gateway takes them if this one is killed.
#pragma once

#include <map>

#include "base/io/files.h"
#include "gateway/audit_trail.h"
#include "store/records/audit_logs.h"

namespace bulkhead::gateway {

class StoredAudit final : public AuditStore {
 public:
  // `journal` is a folder that no other living gateway uses.
  StoredAudit(AuditLogs& logs, Path journal);
  ~StoredAudit() override;

  void Note(const std::string& tenant, const AuditEvent& event,
            const std::string& batch_id) override;
  Task<> Append(const std::string& tenant, const AuditLog& log,
                const std::string& batch_id) override;
  void Announce(const std::string& tenant, const Alert& alert) override;

  // What an earlier gateway left in the journal.
  Task<> StoreLeftovers();

 private:
  struct Journal {
    Path path;
    Fd file;
    std::string unwritten;
  };

  Task<> WriteJournals();
  static void Write(Journal& journal);
  Path FileOf(const std::string& tenant, const std::string& batch_id) const;

  AuditLogs& logs_;
  const Path journal_;
  std::multimap<std::filesystem::file_time_type, Path> leftovers_;
  std::map<std::string, Journal> open_;  // By batch.
  AuditLog one_event_;
  TaskSet writer_;
};

}  // namespace bulkhead::gateway
