// A team is a tenant, and a key belongs to one.
#include "api/e2b/routes.h"
#include "schemas/e2b_template.pb.h"
#include "store/records/api_keys.h"

namespace bulkhead::e2b {
namespace {

Task<HttpResponse> ListTeams(Call& call) {
  Team team;
  team.set_team_id(call.caller.tenant.str());
  team.set_name(call.caller.tenant.str());
  // Keys are stored only hashed, so the one that was sent is the only one that can be given.
  team.set_api_key(ToE2bKey(FromE2bKey(ApiKeyOf(call.http))));
  team.set_is_default(true);
  co_return ArrayResponse(200, std::array{team});
}

}  // namespace

void AddTeamRoutes(Routes& routes) {
  routes.Add("GET", "/teams", ListTeams);
  routes.Add("GET", "/teams/{team}/metrics/{rest...}",
             [](Call&) -> Task<HttpResponse> { FailUnsupported("a team's metrics"); });
}

}  // namespace bulkhead::e2b
