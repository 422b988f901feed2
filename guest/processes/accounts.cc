#include "guest/processes/accounts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead::guest {
namespace {

constexpr const char* kUsersFile = "/etc/passwd";
constexpr const char* kGroupsFile = "/etc/group";

// A line of either file.
struct AccountLine {
  enum Field { kName = 0, kId = 2, kGroup = 3, kMembers = 3, kHome = 5, kShell = 6, kCount };

  uint32_t id;
  std::vector<std::string> fields;
};
using enum AccountLine::Field;

std::vector<AccountLine> ReadAccounts(const Path& file) {
  const std::string text = Exists(file) ? ReadFile(file) : "";
  std::vector<AccountLine> lines;
  for (const std::string_view line : Split(text, '\n')) {
    std::vector<std::string_view> fields = Split(line, ':');
    fields.resize(kCount);
    if (const auto id = ParseNumber<uint32_t>(fields[kId]); id && !line.starts_with('#'))
      lines.push_back({*id, {fields.begin(), fields.end()}});
  }
  return lines;
}

// By name or number. A number needs no line, and nor does root.
AccountLine FindAccount(const Path& file, std::string_view key, std::string_view kind) {
  for (AccountLine& line : ReadAccounts(file)) {
    if (line.fields[kName] == key || line.fields[kId] == key) return std::move(line);
  }
  const auto id = ParseNumber<uint32_t>(key == "root" ? "0" : key);
  if (!id) Fail(Code::kInvalidArgument, "the image has no {} {}", kind, Quote(key));
  AccountLine line{*id, {std::string(key)}};
  line.fields.resize(kCount);
  return line;
}

Names NamesIn(const Path& file) {
  Names names;
  for (const AccountLine& line : ReadAccounts(file))
    names.emplace(line.id, ToValidUtf8(line.fields[kName]));
  return names;
}

}  // namespace

User LookUpUser(std::string_view name) {
  const auto [login, only_group] = Cut(name, ':');
  const auto [uid, fields] = FindAccount(kUsersFile, login, "user");
  const gid_t gid = only_group.empty() ? ParseNumber<gid_t>(fields[kGroup]).value_or(0)
                                       : FindAccount(kGroupsFile, only_group, "group").id;
  User user{.name = fields[kName],
            .account = {uid, gid, {gid}},
            .home = fields[kHome].empty() ? "/" : fields[kHome],
            .shell = fields[kShell].empty() ? "/bin/sh" : fields[kShell]};
  if (!only_group.empty()) return user;
  for (const AccountLine& group : ReadAccounts(kGroupsFile)) {
    if (group.id != gid && std::ranges::count(Split(group.fields[kMembers], ','), user.name) > 0)
      user.account.groups.push_back(group.id);
  }
  return user;
}

Names UserNames() { return NamesIn(kUsersFile); }

Names GroupNames() { return NamesIn(kGroupsFile); }

}  // namespace bulkhead::guest
