#include <termios.h>

#include <csignal>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/text_file.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/listing.h"
#include "cli/terminal/terminal.h"
#include "model/egress/secret.h"
#include "schemas/audit.pb.h"

namespace bulkhead {
namespace {

struct SecretOptions {
  std::string name;
  std::vector<std::string> hosts;
  std::string header;
  std::string basic_user;
  bool signs_webhooks = false;
  bool json = false;
};

struct AuditOptions {
  std::string id;
  bool denied = false;
  bool json = false;
};

std::string SecretPath(const std::string& name) {
  egress::CheckSecretName(name);
  return "/v1/secrets/" + name;
}

// All of standard input, or on a terminal one line, unseen.
std::string ReadSecretValue() {
  termios normal{};
  if (tcgetattr(STDIN_FILENO, &normal) != 0)
    return ReadText(STDIN_FILENO, "standard input", 64_KiB);
  termios hidden = normal;
  // Ctrl-C only ends the line, so that the terminal echoes again before we die of it.
  hidden.c_lflag = (hidden.c_lflag & ~(ECHO | ISIG)) | ECHONL;
  hidden.c_cc[VEOL] = normal.c_cc[VINTR];
  tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  PrintToStderr("Value: ");
  std::string line(4_KiB, '\0');
  const ssize_t count = read(STDIN_FILENO, line.data(), line.size());
  tcsetattr(STDIN_FILENO, TCSANOW, &normal);
  line.resize(Checked(count, "read the value"));
  if (line.ends_with(static_cast<char>(normal.c_cc[VINTR]))) raise(SIGINT);
  return line;
}

Task<int> SetSecretCommand(const SecretOptions& options) {
  const std::string path = SecretPath(options.name);
  RequireApi();  // Before anyone types a value in vain.
  SecretSpec spec;
  for (const std::string& host : options.hosts) spec.add_hosts(ToValidUtf8(host));
  const bool unspecified =
      options.header.empty() && options.basic_user.empty() && !options.signs_webhooks;
  spec.set_header(unspecified ? "Authorization: Bearer {}" : ToValidUtf8(options.header));
  spec.set_basic_user(ToValidUtf8(options.basic_user));
  spec.set_signs_webhooks(options.signs_webhooks);
  if (options.hosts.empty())
    Fail(Code::kInvalidArgument, "say where the secret may go, with --host");
  spec.set_value(std::string(Trim(ReadSecretValue())));
  if (spec.value().empty())
    Fail(Code::kInvalidArgument, "the value is empty; give it on standard input");
  if (!IsUtf8(spec.value())) Fail(Code::kInvalidArgument, "the value is not UTF-8");
  const auto info = co_await Ask<SecretInfo>("PUT", path, ToJson(spec));
  PrintToStderr(Format("Set the secret {}, for {}.\n", info.name(), Join(info.hosts(), ", ")));
  co_return 0;
}

std::string UseOf(const SecretInfo& info) {
  if (info.signs_webhooks()) return "signs webhooks";
  return info.header().empty() ? "Basic, as " + info.basic_user() : info.header();
}

Task<Listed> ListSecrets(const SecretOptions&) {
  const auto list = co_await Ask<SecretList>("GET", "/v1/secrets");
  std::vector<std::vector<std::string>> rows = {{"NAME", "HOSTS", "SET", "USE"}};
  for (const SecretInfo& info : list.secrets()) {
    rows.push_back({info.name(), Join(info.hosts(), ","),
                    info.has_updated_at() ? Age(FromTimestamp(info.updated_at())) : "by a file",
                    UseOf(info)});
  }
  co_return Listed{ToJson(list), rows};
}

Task<int> RemoveSecretCommand(const SecretOptions& options) {
  co_await Ask<SecretInfo>("DELETE", SecretPath(options.name));
  PrintToStderr(Format("Removed the secret {}.\n", options.name));
  co_return 0;
}

std::vector<std::string> AuditRow(const AuditEvent& event) {
  std::string verdict = AuditEvent::Reason_Name(event.reason());
  if (event.count() > 1) verdict += Format(" x{}", event.count());
  return {Age(FromTimestamp(event.time())),
          event.sandbox(),
          verdict,
          event.rule(),
          event.status() != 0 ? std::to_string(event.status()) : "",
          std::to_string(event.bytes_sent()),
          std::to_string(event.bytes_received()),
          std::string(Trim(
              Format("{} {}:{}{}", event.method(), event.host(), event.port(), event.path())))};
}

Task<int> AuditCommand(const AuditOptions& options) {
  const std::string query = Format("/v1/audit?denied={}{}", options.denied,
                                   options.id.empty() ? "" : "&id=" + PercentEncode(options.id));
  std::vector<std::vector<std::string>> rows = {
      {"WHEN", "ID", "DECISION", "RULE", "STATUS", "SENT", "RECEIVED", "DESTINATION"}};
  AuditLog page;
  do {
    page = co_await Ask<AuditLog>("GET",
                                  query + "&pageToken=" + PercentEncode(page.next_page_token()));
    for (const AuditEvent& event : page.events()) {
      options.json ? Print(ToJson(event) + '\n') : rows.push_back(AuditRow(event));
    }
    if (!options.json && !rows.empty()) Print(Table(std::exchange(rows, {})));
  } while (!page.next_page_token().empty());
  co_return 0;
}

}  // namespace

void AddEgressCommands(Subcommand root) {
  Subcommand secret =
      root.Add("secret", "Manage the credentials that the gateway adds to requests");
  Subcommand set =
      secret.Add("set", "Store or replace a secret; its value is read from standard input");
  SecretOptions& options = set.Runs(SetSecretCommand);
  set.Required("NAME", options.name, "What jobs call it").Names(Referent::kSecret);
  set.Option("--host", options.hosts, "HOST", "A host that it may be sent to");
  set.Option("--header", options.header, "TEMPLATE",
             "How it is sent (default 'Authorization: Bearer {}')");
  set.Option("--basic", options.basic_user, "USER", "Send it as this user's Basic password");
  set.Flag("--signs-webhooks", options.signs_webhooks, "It is a whsec_ key for signing webhooks");
  set.Example({"example", "--host", "api.example.com", "--header", "X-Api-Key: {}"});

  Subcommand list = secret.Add("list", "List the secrets, without their values");
  list.Flag("--json", Lists<SecretOptions, ListSecrets>(list).json, "Print JSON");
  Subcommand remove = secret.Add("rm", "Remove a secret, also from the jobs that are using it");
  remove.Required("NAME", remove.Runs(RemoveSecretCommand).name, "The secret")
      .Names(Referent::kSecret);

  Subcommand audit = root.Add("audit", "Show what the gateway allowed and denied, oldest first");
  AuditOptions& filter = audit.Runs(AuditCommand);
  audit.Option("id", filter.id, "ID", "Only for this job or sandbox").Names(Referent::kJob);
  audit.Flag("--denied", filter.denied, "Only denials");
  audit.Flag("--json", filter.json, "Print a line of JSON for each event");
}

}  // namespace bulkhead
