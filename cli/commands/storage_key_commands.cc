#include "base/text/format.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/terminal/terminal.h"
#include "schemas/admin.pb.h"

namespace bulkhead {
namespace {

struct StorageKeyOptions {
  std::string tenant;
  bool json = false;
  bool confirmed = false;
};

std::string StorageKeyPath(const std::string& tenant) {
  return "/v1/storage-keys/" + PercentEncode(tenant);
}

Task<int> ListStorageKeysCommand(const StorageKeyOptions& options) {
  const auto list = co_await Ask<StorageKeyList>("GET", "/v1/storage-keys");
  std::vector<std::vector<std::string>> rows = {{"TENANT", "ID", "CREATED", "WRAPPED BY", "FROM"}};
  for (const StorageKey& key : list.keys()) {
    const char* const file = key.own() ? "its own file" : "the installation's file";
    rows.push_back({key.tenant(), key.id(), Age(FromTimestamp(key.created_at())), key.wrapped_by(),
                    key.destroyed() ? "(being destroyed)" : file});
  }
  Print(options.json ? ToJson(list) + '\n' : Table(rows));
  co_return 0;
}

Task<int> RotateStorageKeysCommand(const StorageKeyOptions& options) {
  std::vector<std::string> tenants = {options.tenant};
  if (options.tenant.empty()) {
    tenants.clear();
    const auto list = co_await Ask<StorageKeyList>("GET", "/v1/storage-keys");
    for (const StorageKey& key : list.keys()) {
      if (!key.destroyed()) tenants.push_back(key.tenant());
    }
  }
  for (const std::string& tenant : tenants) {
    const auto key = co_await Ask<StorageKey>("POST", StorageKeyPath(tenant) + "/rotate");
    Print(Format("The key of tenant {} is wrapped by {}.\n", key.tenant(), key.wrapped_by()));
  }
  co_return 0;
}

Task<int> DestroyStorageKeyCommand(const StorageKeyOptions& options) {
  if (!options.confirmed) {
    Fail(Code::kInvalidArgument,
         "this destroys every sandbox, snapshot, volume, template and large result of tenant {}, "
         "for good; "
         "add --yes",
         Quote(options.tenant));
  }
  const auto key = co_await Ask<StorageKey>("DELETE", StorageKeyPath(options.tenant));
  PrintToStderr(
      key.id().empty()
          ? Format("Tenant {} had no key. Any data that it had is destroyed.\n", key.tenant())
          : Format("Destroyed the key of tenant {}, and its data.\n", key.tenant()));
  co_return 0;
}

}  // namespace

void AddStorageKeyCommands(Subcommand root) {
  Subcommand key = root.Add("storage-key", "Manage the keys that encrypt tenants' stored data");
  Subcommand list = key.Add("list", "List tenants' keys, and the keys that wrap them");
  list.Flag("--json", list.Runs(ListStorageKeysCommand).json, "Print JSON");

  Subcommand rotate =
      key.Add("rotate", "Rewrap tenants' keys with the last key of their key files");
  rotate.Option("tenant,--tenant", rotate.Runs(RotateStorageKeysCommand).tenant, "TENANT",
                "Whose (default: every tenant's)");

  Subcommand destroy =
      key.Add("destroy", "Destroy a tenant's key, and with it all that it has stored");
  StorageKeyOptions& options = destroy.Runs(DestroyStorageKeyCommand);
  destroy.Required("TENANT", options.tenant, "Whose");
  destroy.Flag("--yes", options.confirmed, "Really do it");
}

}  // namespace bulkhead
