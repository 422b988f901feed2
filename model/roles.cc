#include "model/roles.h"

#include <array>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::array<std::string_view, 4> kRoleNames = {"viewer", "runner", "owner", "admin"};

}  // namespace

std::string NameOf(Role role) { return std::string(kRoleNames.at(static_cast<size_t>(role))); }

Role RoleOf(const ApiKey& key) {
  if (key.role().empty()) return key.admin() ? Role::kAdmin : Role::kRunner;
  const auto* const name = std::ranges::find(kRoleNames, key.role());
  if (name == kRoleNames.end())
    Fail(Code::kInvalidArgument, "unknown role {}; available: {}", Quote(key.role()),
         Join(kRoleNames, ", "));
  const auto role = static_cast<Role>(name - kRoleNames.begin());
  if (key.admin() && role != Role::kAdmin)
    Fail(Code::kInvalidArgument, "a key cannot be both an admin's and a {}'s", key.role());
  return role;
}

}  // namespace bulkhead
