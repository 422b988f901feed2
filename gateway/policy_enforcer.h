// Holds one sandbox to its policy. Nothing reaches the network but through one of its flows.
#pragma once

#include <list>

#include "base/async/sync.h"
#include "gateway/audit_trail.h"
#include "gateway/policy/decide.h"
#include "gateway/policy/ledger.h"
#include "gateway/policy/refusal.h"
#include "gateway/policy/token_bucket.h"

namespace bulkhead::gateway {

class Flow;

// As the worker stated it. Nothing that a guest sends can change it.
struct Identity {
  std::string tenant;
  std::string sandbox;
  uint64_t generation = 0;
  std::string traceparent;
};

class PolicyEnforcer {
 public:
  PolicyEnforcer(Identity identity, Policy policy, EgressReport earlier, AuditStore& store);

  // Takes effect at once, and ends when every flow that the policy forbids is gone.
  Task<> Replace(Policy policy);
  // For what the guest sent that was not even an attempt at a destination.
  void RecordViolation(std::string_view what);

  const Identity& identity() const { return identity_; }
  const Policy& policy() const { return policy_; }
  const Ledger& ledger() const { return ledger_; }
  AuditTrail& audit() { return audit_; }
  // Notified of every denial.
  Signal& denied() { return denied_; }

 private:
  friend class Flow;

  Verdict Judge(const Intent& intent) const;
  void Record(AuditEvent event, const std::string& allow);
  void ReviewFlows();

  const Identity identity_;
  Policy policy_;
  Ledger ledger_;
  AuditTrail audit_;
  TokenBucket rate_;
  size_t connections_ = 0;
  size_t requests_ = 0;
  std::list<Flow*> flows_;
  Signal flow_ended_;
  Signal denied_;
};

// One connection or request, from the decision about it to its audit event. Its methods throw a
// Refusal as soon as it may not go on.
class Flow {
 public:
  // The owner must destroy the flow when `stop` is set, which is how a new policy ends it.
  Flow(PolicyEnforcer& enforcer, Destination to, Event& stop);
  Flow(const Flow&) = delete;
  ~Flow();

  Protocol AdmitConnection();
  // The name of the secret that the request is to carry, if any.
  std::string AdmitRequest(RequestLine request);
  // Counts against the rate limit.
  void CheckRateLimit();
  // Comes immediately before connecting to that very address.
  void AdmitRoute(const Route& route);
  // These come before the bytes are passed on.
  void CountSent(size_t bytes);
  void CountReceived(size_t bytes);

  void NoteStatus(int status) { event_.set_status(status); }
  void NoteSecret(const std::string& name) { event_.set_secret(name); }
  // Ends it. Returns what would have allowed it, if the guest meant to speak `protocol`.
  std::string Deny(const Refusal& refusal, Protocol protocol = EgressRule::HTTP);
  // Ends it with no event of its own, for a connection whose requests will each have theirs.
  void SkipAudit() { recorded_ = true; }

 private:
  friend class PolicyEnforcer;

  void Enforce();
  void Occupy(size_t& count, std::string_view what);
  void Review();
  void RequireNotRevoked() const;
  void Record(const std::string& allow);

  PolicyEnforcer& enforcer_;
  Event& stop_;
  std::list<Flow*>::iterator entry_;
  size_t* occupied_ = nullptr;
  Intent intent_;
  std::optional<Verdict> verdict_;  // Once it has been admitted.
  AuditEvent event_;
  bool recorded_ = false;
  bool revoked_ = false;
};

}  // namespace bulkhead::gateway
