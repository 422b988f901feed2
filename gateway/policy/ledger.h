// The running account of one sandbox, and its tripwire.
#pragma once

#include <set>
#include <string>

#include "schemas/audit.pb.h"

namespace bulkhead::gateway {

class Ledger {
 public:
  // Goes on from where an earlier report left off.
  explicit Ledger(EgressReport report);

  // `allow` is the word that would have admitted a denied event. If this event sets the tripwire
  // off, which happens once, the result is the alert.
  const Alert* Enter(const AuditEvent& event, const std::string& allow, const Tripwire& tripwire);
  void AddBytes(uint64_t sent, uint64_t received);

  const EgressReport& report() const { return report_; }
  // Changes whenever the report does.
  uint64_t version() const { return version_; }
  bool cut_off() const { return report_.alert().action() != Tripwire::ALERT; }

 private:
  void Summarize(const AuditEvent& event, const std::string& allow);

  EgressReport report_;
  uint64_t version_ = 0;
  std::set<std::pair<std::string, uint32_t>> probed_;
};

}  // namespace bulkhead::gateway
