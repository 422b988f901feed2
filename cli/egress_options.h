// The options with which `run` and `submit` give a job a network, and what they say of its use.
#pragma once

#include "cli/command_line.h"
#include "schemas/job.pb.h"
#include "schemas/secret.pb.h"

namespace bulkhead {

struct EgressOptions {
  bool operator==(const EgressOptions&) const = default;

  void AddTo(Subcommand& command);
  // All but the webhook.
  void AddNetworkTo(Subcommand& command);
  // Asks the service which hosts the secrets are for, if any are named.
  Task<> ApplyTo(JobSpec& spec) const;

  std::vector<std::string> allow;
  std::vector<std::string> deny;
  bool public_internet = false;
  std::string policy;
  std::string tripwire;
  std::vector<std::string> secrets;
  std::string webhook;
  std::string webhook_secret;
};

// Puts the secret on each rule for one of its hosts. If there is none, it allows those hosts.
void AttachSecret(const SecretInfo& secret, Egress& egress);

// Tells the user what was denied, and which option would have admitted it.
void ExplainDenials(const EgressReport& report);

}  // namespace bulkhead
