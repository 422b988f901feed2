#include "api/access/rules.h"

#include <map>

#include "base/error.h"
#include "base/text/format.h"

namespace bulkhead {
namespace {

std::map<std::string_view, Rule> MakeTable() {
  std::map<std::string_view, Rule> rules;
  const auto add = [&](Rule rule, std::initializer_list<std::string_view> actions) {
    for (const std::string_view action : actions) {
      rule.action = action;
      rules.emplace(action, rule);
    }
  };
  // Reading what is stored.
  add({Role::kViewer}, {"GET /v1/pool",
                        "GET /v1/usage",
                        "GET /v1/languages",
                        "GET /v1/jobs",
                        "GET /v1/jobs/{id}",
                        "GET /v1/jobs/{id}/spec",
                        "GET /v1/jobs/{id}/logs",
                        "GET /v1/batches",
                        "GET /v1/batches/{id}",
                        "GET /v1/batches/{id}/results",
                        "GET /v1/sandboxes",
                        "GET /v1/sandboxes/{id}",
                        "GET /v1/sandboxes/{id}/snapshots",
                        "GET /v1/sandboxes/{id}/family",
                        "GET /v1/sandboxes/{id}/usage",
                        "GET /v1/snapshots",
                        "GET /v1/snapshots/{snapshot}",
                        "GET /v1/volumes",
                        "GET /v1/volumes/{name}",
                        "GET /v1/volumes/{name}/versions",
                        "GET /v1/volumes/{name}/files",
                        "GET /v1/volumes/{name}/files/stat",
                        "GET /v1/volumes/{name}/files/list",
                        "GET /v1/templates",
                        "GET /v1/templates/{name}",
                        "GET /v1/builds",
                        "GET /v1/builds/{id}",
                        "GET /v1/builds/{id}/logs",
                        "GET /v1/uploads/{id}",
                        "GET /v1/secrets",
                        "GET /v1/audit",
                        "GET /v1/alerts",
                        "GET /v1/keys/self",
                        "POST /v1/sign-in-links",
                        "GET /sandboxes",
                        "GET /v2/sandboxes",
                        "GET /sandboxes/{id}",
                        "GET /sandboxes/metrics",
                        "GET /sandboxes/{id}/metrics",
                        "GET /sandboxes/{id}/logs",
                        "GET /v2/sandboxes/{id}/logs",
                        "GET /snapshots",
                        "GET /volumes",
                        "GET /volumes/{volume}",
                        "GET /templates",
                        "GET /v2/templates",
                        "GET /templates/{template}",
                        "GET /v2/templates/{template}",
                        "GET /templates/aliases/{template}",
                        "GET /templates/{template}/tags",
                        "GET /templates/{template}/builds",
                        "GET /templates/{template}/builds/{build}/logs",
                        "GET /templates/{template}/builds/{build}/status",
                        "GET /secrets",
                        "GET /secrets/{secret}",
                        "GET /teams",
                        "GET /teams/{team}/metrics/{rest...}",
                        "POST /mcp",
                        "tool list_sandboxes"});
  // Reading inside a sandbox.
  add({.least = Role::kViewer, .wakes = true},
      {"GET /v1/sandboxes/{id}/files", "GET /v1/sandboxes/{id}/files/stat",
       "GET /v1/sandboxes/{id}/files/list", "GET /v1/sandboxes/{id}/files/watch",
       "GET /v1/sandboxes/{id}/processes", "GET /v1/sandboxes/{id}/processes/{process}",
       "GET /v1/sandboxes/{id}/processes/{process}/output", "tool read_file"});
  // Running code. These are too many to log, and a job names its key itself.
  add({Role::kRunner}, {"POST /v1/jobs",
                        "POST /v1/jobs/{id}/rerun",
                        "POST /v1/jobs/{id}/stdin",
                        "POST /run_code",
                        "POST /v1/sandboxes/{id}/exec",
                        "POST /v1/sandboxes/{id}/cells",
                        "GET /v1/sandboxes/{id}/contexts",
                        "POST /v1/sandboxes/{id}/contexts",
                        "DELETE /v1/sandboxes/{id}/contexts/{context}",
                        "POST /v1/sandboxes/{id}/contexts/{context}/restart",
                        "POST /v1/sandboxes/{id}/contexts/{context}/interrupt",
                        "POST /v1/sandboxes/{id}/processes",
                        "DELETE /v1/sandboxes/{id}/processes/{process}",
                        "POST /v1/sandboxes/{id}/processes/{process}/stdin",
                        "POST /v1/sandboxes/{id}/processes/{process}/signal",
                        "POST /v1/sandboxes/{id}/processes/{process}/resize",
                        "PUT /v1/sandboxes/{id}/files",
                        "DELETE /v1/sandboxes/{id}/files",
                        "POST /v1/sandboxes/{id}/files/mkdir",
                        "POST /v1/sandboxes/{id}/files/symlink",
                        "POST /v1/sandboxes/{id}/files/move",
                        "GET /v1/sandboxes/{id}/diff",
                        "GET /v1/sandboxes/{id}/previews/{port}",
                        "GET /v1/sandboxes/{id}/tunnels/{port}",
                        "* /v1/sandboxes/{id}/ports/{port}/{path...}",
                        "PUT /v1/uploads/{id}",
                        "GET /templates/{template}/files/{hash}",
                        "POST /sandboxes/{id}/refreshes",
                        "tool run_code",
                        "tool write_file"});
  // The same, with a token in place of the key. Only a runner's key, or more, gets one.
  add({Role::kRunner}, {"GET /files",
                        "POST /files",
                        "GET /health",
                        "GET /envs",
                        "PUT /uploads/{ticket}",
                        "GET /volumecontent/{volume}/dir",
                        "GET /volumecontent/{volume}/file",
                        "GET /volumecontent/{volume}/path",
                        "POST /filesystem.Filesystem/Stat",
                        "POST /filesystem.Filesystem/ListDir",
                        "POST /filesystem.Filesystem/MakeDir",
                        "POST /filesystem.Filesystem/Move",
                        "POST /filesystem.Filesystem/Remove",
                        "POST /filesystem.Filesystem/WatchDir",
                        "POST /filesystem.Filesystem/CreateWatcher",
                        "POST /filesystem.Filesystem/GetWatcherEvents",
                        "POST /filesystem.Filesystem/RemoveWatcher",
                        "POST /process.Process/Start",
                        "POST /process.Process/Connect",
                        "POST /process.Process/List",
                        "POST /process.Process/SendInput",
                        "POST /process.Process/CloseStdin",
                        "POST /process.Process/StreamInput",
                        "POST /process.Process/SendSignal",
                        "POST /process.Process/Update"});
  // Changing the tenant's things.
  add({.least = Role::kRunner, .is_logged = true}, {"POST /v1/jobs/{id}/cancel",
                                                    "POST /v1/batches",
                                                    "POST /v1/batches/{id}/cancel",
                                                    "POST /v1/sandboxes",
                                                    "PATCH /v1/sandboxes/{id}",
                                                    "DELETE /v1/sandboxes/{id}",
                                                    "POST /v1/sandboxes/{id}/pause",
                                                    "POST /v1/sandboxes/{id}/resume",
                                                    "POST /v1/sandboxes/{id}/fork",
                                                    "POST /v1/sandboxes/{id}/snapshots",
                                                    "POST /v1/sandboxes/{id}/rollback",
                                                    "POST /v1/sandboxes/{id}/volumes/save",
                                                    "DELETE /v1/snapshots/{snapshot}",
                                                    "POST /v1/volumes",
                                                    "DELETE /v1/volumes/{name}",
                                                    "DELETE /v1/volumes/{name}/versions",
                                                    "POST /v1/volumes/{name}/restore",
                                                    "PUT /v1/volumes/{name}/files",
                                                    "PATCH /v1/volumes/{name}/files",
                                                    "DELETE /v1/volumes/{name}/files",
                                                    "POST /v1/volumes/{name}/files/unpack",
                                                    "POST /v1/volumes/{name}/files/mkdir",
                                                    "POST /v1/volumes/{name}/files/symlink",
                                                    "POST /v1/volumes/{name}/files/move",
                                                    "POST /v1/templates/{name}/builds",
                                                    "POST /v1/templates/{name}/tags",
                                                    "DELETE /v1/templates/{name}",
                                                    "POST /v1/builds/{id}/cancel",
                                                    "PUT /v1/secrets/{name}",
                                                    "DELETE /v1/secrets/{name}",
                                                    "POST /sandboxes",
                                                    "POST /v2/sandboxes",
                                                    "DELETE /sandboxes/{id}",
                                                    "POST /sandboxes/{id}/connect",
                                                    "POST /v2/sandboxes/{id}/connect",
                                                    "POST /sandboxes/{id}/timeout",
                                                    "POST /sandboxes/{id}/pause",
                                                    "POST /sandboxes/{id}/resume",
                                                    "POST /sandboxes/{id}/fork",
                                                    "POST /sandboxes/{id}/snapshots",
                                                    "PUT /sandboxes/{id}/network",
                                                    "PUT /sandboxes/{id}/paused-retention",
                                                    "POST /volumes",
                                                    "DELETE /volumes/{volume}",
                                                    "POST /volumecontent/{volume}/dir",
                                                    "PUT /volumecontent/{volume}/file",
                                                    "PATCH /volumecontent/{volume}/path",
                                                    "DELETE /volumecontent/{volume}/path",
                                                    "POST /v3/templates",
                                                    "POST /v2/templates/{template}/builds/{build}",
                                                    "POST /templates/tags",
                                                    "DELETE /templates/tags",
                                                    "PATCH /templates/{template}",
                                                    "PATCH /v2/templates/{template}",
                                                    "DELETE /templates/{template}",
                                                    "POST /secrets",
                                                    "POST /secrets/{secret}",
                                                    "DELETE /secrets/{secret}",
                                                    "tool create_sandbox",
                                                    "tool delete_sandbox",
                                                    "tool fork_sandbox",
                                                    "tool snapshot_sandbox",
                                                    "tool rollback_sandbox"});
  // Overseeing the tenant.
  add({Role::kOwner}, {"GET /v1/keys", "GET /v1/activity"});
  add({.least = Role::kOwner, .is_logged = true}, {"POST /v1/keys", "DELETE /v1/keys/{id}"});
  // Overseeing the installation.
  add({Role::kAdmin}, {"GET /v1/tenants", "GET /v1/tenants/{tenant}", "GET /v1/storage-keys"});
  add({.least = Role::kAdmin, .is_logged = true},
      {"POST /v1/tenants", "PATCH /v1/tenants/{tenant}", "DELETE /v1/tenants/{tenant}",
       "POST /v1/templates/{name}/share", "DELETE /v1/templates/{name}/share",
       "POST /v1/storage-keys/{tenant}/rotate", "DELETE /v1/storage-keys/{tenant}"});
  return rules;
}

const std::map<std::string_view, Rule>& Table() {
  static const std::map<std::string_view, Rule> rules = MakeTable();
  return rules;
}

}  // namespace

const Rule& RuleFor(std::string_view action) {
  const auto found = Table().find(action);
  if (found == Table().end())
    Fail(Code::kInternal, "{} has no rule in api/access/rules.cc", action);
  return found->second;
}

std::vector<Rule> AllRules() {
  std::vector<Rule> rules;
  for (const auto& [action, rule] : Table()) rules.push_back(rule);
  return rules;
}

}  // namespace bulkhead
