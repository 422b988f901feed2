// The one table of who may do what, for REST, E2B and MCP.
#pragma once

#include <string>
#include <vector>

#include "model/roles.h"

namespace bulkhead {

struct Rule {
  Role least;
  bool is_logged = false;  // In the activity log.
  bool wakes = false;      // A paused sandbox, which a viewer may not do.
  std::string_view action;
};

// `action` is a route, as "GET /v1/jobs/{id}", or "tool NAME". Throws kInternal if it has no rule,
// so an api with such a route does not start.
const Rule& RuleFor(std::string_view action);
std::vector<Rule> AllRules();

}  // namespace bulkhead
