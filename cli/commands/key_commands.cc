#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/terminal/terminal.h"
#include "model/usage.h"
#include "schemas/admin.pb.h"

namespace bulkhead {
namespace {

struct KeyOptions {
  std::string id;
  std::string tenant;
  std::string name;
  std::string role;
  std::optional<std::string> expires;
  bool admin = false;
  bool all_tenants = false;
  bool json = false;
};

google::protobuf::Timestamp ExpiryAt(std::string_view text) {
  static const std::map<char, int64_t> kUnits = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86'400}};
  google::protobuf::Timestamp when;
  const auto count = ParseNumber<uint16_t>(text.substr(0, text.size() - 1));
  if (count && kUnits.contains(text.back())) {
    when.set_seconds(ToTimestamp(WallNow()).seconds() + *count * kUnits.at(text.back()));
  } else if (text.find('-') != text.npos) {
    when.set_seconds(ParseDay(text).time_since_epoch() / 1s);
  } else {
    Fail(Code::kInvalidArgument, "--expires takes such as 12h, 30d or 2027-01-31, not {}",
         Quote(text));
  }
  return when;
}

Task<int> CreateKeyCommand(const KeyOptions& options) {
  ApiKey wanted;
  wanted.set_tenant(ToValidUtf8(options.tenant));
  wanted.set_name(ToValidUtf8(options.name));
  wanted.set_role(ToValidUtf8(options.role));
  wanted.set_admin(options.admin);
  if (options.expires) *wanted.mutable_expires_at() = ExpiryAt(*options.expires);
  const auto key = co_await Ask<ApiKey>("POST", "/v1/keys", ToJson(wanted));
  PrintToStderr(
      Format("Key {} of tenant {}. It is shown only this once.\n", key.id(), key.tenant()));
  Print((options.json ? ToJson(key) : key.key()) + '\n');
  co_return 0;
}

Task<int> ListKeysCommand(const KeyOptions& options) {
  const auto list =
      co_await Ask<ApiKeyList>("GET", Format("/v1/keys?allTenants={}", options.all_tenants));
  std::vector<std::vector<std::string>> rows = {
      {"ID", "TENANT", "ROLE", "CREATED", "LAST USED", "EXPIRES", "NAME"}};
  for (const ApiKey& key : list.keys()) {
    const WallTime end = FromTimestamp(key.expires_at());
    rows.push_back({key.id(), key.tenant(), key.role(), Age(FromTimestamp(key.created_at())),
                    key.has_last_used_at() ? Age(FromTimestamp(key.last_used_at())) : "",
                    !key.has_expires_at() ? ""
                    : end <= WallNow()    ? "expired"
                                          : ToString(DayOf(end)),
                    key.name()});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  co_return 0;
}

Task<int> RevokeKeyCommand(const KeyOptions& options) {
  // Given a whole key, send its id alone: a URL may be logged.
  const auto parts = Split(options.id, '_');
  const std::string path = "/v1/keys/" + PercentEncode(parts.size() == 3 ? parts[1] : options.id);
  const auto key = co_await Ask<ApiKey>("DELETE", path);
  PrintToStderr(Format("Revoked key {} of tenant {}.\n", key.id(), key.tenant()));
  co_return 0;
}

}  // namespace

void AddKeyCommands(Subcommand root) {
  Subcommand key = root.Add("key", "Manage API keys");
  Subcommand create = key.Add("create", "Make a key, and its tenant if that is new");
  KeyOptions& options = create.Runs(CreateKeyCommand);
  create.Option("tenant,--tenant", options.tenant, "TENANT",
                "Whose key it is (default: your tenant)");
  create.Option("--name", options.name, "TEXT", "What it is for");
  create.Option("--role", options.role, "ROLE", "viewer, runner (the default), owner or admin")
      .Offers({"viewer", "runner", "owner", "admin"});
  create.Flag("--admin", options.admin, "The same as --role admin");
  create.Option("--expires", options.expires, "WHEN",
                "After such as 12h or 30d, or as a day such as 2027-01-31 begins, in UTC");
  create.Flag("--json", options.json, "Print JSON");
  create.Example({"--tenant", "acme", "--name", "nightly tests"});
  create.Example({"--role", "viewer", "--expires", "30d"});

  Subcommand list = key.ForAnyTenant().Add("list", "List the keys that are not revoked");
  KeyOptions& list_options = list.Runs(ListKeysCommand);
  list.Flag("--json", list_options.json, "Print JSON");
  list.Under("For admins")
      .Flag("--all-tenants", list_options.all_tenants,
            "List those of every tenant, as it does without --tenant");

  Subcommand revoke = key.Add("revoke", "Make a key stop working, at once");
  revoke.Required("KEY", revoke.Runs(RevokeKeyCommand).id, "The key's id, or the key")
      .Names(Referent::kKey);
}

}  // namespace bulkhead
