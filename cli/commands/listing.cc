#include "cli/commands/listing.h"

#include "base/json/splice.h"
#include "cli/api_client.h"
#include "cli/terminal/terminal.h"
#include "schemas/tenant.pb.h"

namespace bulkhead {
namespace {

Task<Listed> ListAllTenants(const std::function<Task<Listed>()>& list) {
  Listed all;
  std::map<std::string, std::string> members;
  const auto found = co_await Ask<TenantList>("GET", "/v1/tenants");
  for (const TenantInfo& tenant : found.tenants()) {
    if (tenant.state() == TenantInfo::DELETING) continue;
    setenv(kTenantVariable, tenant.name().c_str(), 1);
    Listed own = co_await list();
    members[tenant.name()] = std::move(own.json);
    for (size_t i = all.rows.empty() ? 0 : 1; i < own.rows.size(); ++i) {
      own.rows[i].insert(own.rows[i].begin(), i == 0 ? "TENANT" : tenant.name());
      all.rows.push_back(std::move(own.rows[i]));
    }
  }
  all.json = SpliceJsonObject(members);
  co_return all;
}

}  // namespace

Task<int> PrintListed(std::function<Task<Listed>()> list, bool as_json, bool of_all_tenants) {
  const Listed listed = co_await (of_all_tenants ? ListAllTenants(list) : list());
  Print(as_json ? listed.json + '\n' : Table(listed.rows));
  co_return 0;
}

}  // namespace bulkhead
