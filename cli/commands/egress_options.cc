#include "cli/commands/egress_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/terminal/terminal.h"
#include "model/egress/shorthand.h"
#include "schemas/secret.pb.h"

namespace bulkhead {
namespace {

Tripwire::Action TripwireAction(std::string_view word) {
  if (word == "alert") return Tripwire::ALERT;
  if (word == "cut") return Tripwire::CUT_NETWORK;
  if (word == "freeze") return Tripwire::FREEZE;
  if (word == "terminate") return Tripwire::TERMINATE;
  Fail(Code::kInvalidArgument, "--tripwire takes alert, cut, freeze or terminate, not {}",
       Quote(word));
}

// Puts the secret on each rule for one of its hosts. If there is none, it allows those hosts.
void AttachSecret(const SecretInfo& secret, Egress& egress) {
  bool attached = false;
  for (EgressRule& rule : *egress.mutable_allow()) {
    const auto is_its_host = [&](const std::string& host) {
      return egress::Host::Parse(host) == egress::Host::Parse(rule.host());
    };
    if (rule.protocol() > EgressRule::HTTP || std::ranges::none_of(secret.hosts(), is_its_host))
      continue;
    if (!rule.secret().empty() && rule.secret() != secret.name()) {
      Fail(Code::kInvalidArgument, "the secrets {} and {} are both for {}; a request carries one",
           rule.secret(), secret.name(), rule.host());
    }
    rule.set_secret(secret.name());
    attached = true;
  }
  if (attached) return;
  for (const std::string& host : secret.hosts()) {
    EgressRule& rule = *egress.add_allow();
    rule.set_host(host);
    rule.set_secret(secret.name());
  }
}

Task<> AttachSecrets(const std::vector<std::string>& names, Egress& egress) {
  const auto known = co_await Ask<SecretList>("GET", "/v1/secrets");
  for (const std::string& name : names) {
    const auto secret = std::ranges::find(known.secrets(), name, &SecretInfo::name);
    if (secret == known.secrets().end())
      Fail(Code::kNotFound, "there is no secret named {}; see `bulkhead secret set`", Quote(name));
    if (secret->hosts().empty()) {
      Fail(Code::kInvalidArgument,
           "the secret {} has no hosts, so only E2B's network rules can use it; see `bulkhead "
           "secret set --host`",
           Quote(name));
    }
    AttachSecret(*secret, egress);
  }
}

// The server takes such a job, since the secret may be set before the job ends.
Task<> WarnUnlessItSigns(std::string name) {
  std::optional<SecretList> known;
  if (co_await Failure(StoreResult(Ask<SecretList>("GET", "/v1/secrets"), known))) co_return;
  const auto secret = std::ranges::find(known->secrets(), name, &SecretInfo::name);
  if (secret != known->secrets().end() && secret->signs_webhooks()) co_return;
  Complain(Format(
      "the webhook cannot be sent until {} is set with `bulkhead secret set --signs-webhooks`",
      Quote(name)));
}

}  // namespace

void EgressOptions::AddTo(const Subcommand& to) {
  Subcommand command = to.Under("Network");
  command.Option(
      "--allow", allow, "RULE",
      "Let it reach a host: api.example.com, 'GET *.example.com/v1/', tcp://db.example.com:5432");
  command.Flag("--allow-public", public_internet, "Let it reach the public internet");
  command.Option("--deny", deny, "RULE", "Forbid this, whatever allows it");
  command.Option("--policy", policy, "NAME", "Add one of the operator's egress policies");
  command
      .Option("--tripwire", tripwire, "ACTION",
              "If it probes the policy: alert (default), cut, freeze or terminate")
      .Offers({"alert", "cut", "freeze", "terminate"});
  command
      .Option("--secret", secrets, "NAME",
              "Have the gateway add this secret to requests to its hosts")
      .Names(Referent::kSecret);
}

void EgressOptions::AddWebhookTo(Subcommand& command) {
  command.Option("--webhook", webhook, "URL", "Post the finished job there");
  command.Option("--webhook-secret", webhook_secret, "NAME", "The secret that signs the webhook")
      .Names(Referent::kSecret);
}

Task<std::vector<std::string>> EgressOptions::ApplyTo(Egress& egress) const {
  std::vector<std::string> fields;
  if (!allow.empty()) egress.clear_allow();
  for (const std::string& word : allow)
    *egress.add_allow() = egress::ParseShorthand(ToValidUtf8(word));
  if (!secrets.empty()) co_await AttachSecrets(secrets, egress);
  if (!allow.empty() || !secrets.empty()) fields.emplace_back("allow");
  if (!deny.empty()) {
    egress.clear_deny();
    for (const std::string& word : deny)
      (*egress.add_deny() = egress::ParseShorthand(ToValidUtf8(word))).clear_protocol();
    fields.emplace_back("deny");
  }
  if (public_internet) {
    egress.set_public_internet(true);
    fields.emplace_back("publicInternet");
  }
  if (!policy.empty()) {
    egress.set_policy(ToValidUtf8(policy));
    fields.emplace_back("policy");
  }
  if (!tripwire.empty()) {
    egress.mutable_tripwire()->set_action(TripwireAction(tripwire));
    fields.emplace_back("tripwire.action");
  }
  co_return fields;
}

Task<> EgressOptions::ApplyTo(JobSpec& spec) const {
  Egress wanted;
  co_await ApplyTo(wanted);
  if (wanted.ByteSizeLong() > 0) *spec.mutable_egress() = std::move(wanted);
  if (webhook.empty() && webhook_secret.empty()) co_return;
  if (webhook.empty() || webhook_secret.empty()) {
    Fail(Code::kInvalidArgument,
         "--webhook and --webhook-secret go together; `bulkhead secret set --signs-webhooks` "
         "stores the secret");
  }
  co_await WarnUnlessItSigns(webhook_secret);
  spec.mutable_webhook()->set_url(ToValidUtf8(webhook));
  spec.mutable_webhook()->set_secret(ToValidUtf8(webhook_secret));
}

void ExplainDenials(const EgressReport& report) {
  constexpr int kShown = 10;
  for (int i = 0; i < std::min(report.denials_size(), kShown); ++i) {
    const Denial& denial = report.denials(i);
    Complain(Format(
        "denied{}: {}{}", denial.count() > 1 ? Format(" {} times", denial.count()) : "",
        denial.detail(),
        denial.allow().empty() ? "" : "; to admit it, add --allow " + ShellQuote(denial.allow())));
  }
  if (report.denials_size() > kShown) Complain("more was denied; see `bulkhead audit --denied`");
  if (report.has_alert()) Complain("the tripwire went off: " + report.alert().cause());
}

}  // namespace bulkhead
