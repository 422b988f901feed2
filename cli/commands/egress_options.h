// The options that give code a network, and what the commands say of its use.
#pragma once

#include "cli/command_line.h"
#include "schemas/job.pb.h"

namespace bulkhead {

struct EgressOptions {
  // All but the webhook.
  void AddTo(const Subcommand& to);
  void AddWebhookTo(Subcommand& command);
  // Asks the service which hosts the secrets are for, if any are named.
  Task<> ApplyTo(JobSpec& spec) const;
  // Replaces only the fields that the options name. Returns their names, as in `egressFields`.
  Task<std::vector<std::string>> ApplyTo(Egress& egress) const;

  std::vector<std::string> allow;
  std::vector<std::string> deny;
  bool public_internet = false;
  std::string policy;
  std::string tripwire;
  std::vector<std::string> secrets;
  std::string webhook;
  std::string webhook_secret;
};

// Tells the user what was denied, and which option would have admitted it.
void ExplainDenials(const EgressReport& report);

}  // namespace bulkhead
