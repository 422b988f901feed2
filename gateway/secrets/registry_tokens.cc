#include "gateway/secrets/registry_tokens.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMostChallenges = 16;
constexpr size_t kMostTokens = 256;

// What follows the scheme, in an Authorization or a WWW-Authenticate.
std::optional<std::string_view> AfterBearer(std::string_view value) {
  const auto [scheme, rest] = Cut(value, ' ');
  if (!EqualsIgnoringCase(scheme, "Bearer")) return std::nullopt;
  return Trim(rest);
}

// Of `Bearer realm="https://auth.example.com/token",service="registry.example.com"`.
std::string_view RealmIn(const Headers& headers) {
  for (const auto& [header, challenge] : headers.fields) {
    if (!EqualsIgnoringCase(header, "WWW-Authenticate")) continue;
    for (const std::string_view parameter : Split(AfterBearer(challenge).value_or(""), ',')) {
      const auto [name, quoted] = Cut(Trim(parameter), '=');
      if (EqualsIgnoringCase(name, "realm")) return Cut(Cut(quoted, '"').second, '"').first;
    }
  }
  return {};
}

// Any other parameter could name another account.
bool AsksOnlyForAScope(std::string_view target, std::string_view realm_target) {
  const auto [path, query] = Cut(target, '?');
  const auto [realm_path, realm_query] = Cut(realm_target, '?');
  const std::vector<std::string_view> given = Split(realm_query, '&');
  const auto is_harmless = [&](std::string_view parameter) {
    const std::string_view name = Cut(parameter, '=').first;
    return name == "service" || name == "scope" || std::ranges::count(given, parameter) > 0;
  };
  return path == realm_path && query.find(';') == query.npos &&
         std::ranges::all_of(Split(query, '&'), is_harmless);
}

}  // namespace

void RegistryTokens::NoteChallenge(const Login& login, const RequestHead& request,
                                   const ResponseHead& response) {
  if (response.status != 401 || request.target != "/v2/") return;
  constexpr std::string_view kScheme = "https://";
  const std::string_view realm = RealmIn(response.headers);
  if (!realm.starts_with(kScheme) || realm.size() > 2_KiB) return;
  const auto [authority, rest] = Cut(realm.substr(kScheme.size()), '/');
  const auto server = egress::Destination::Parse(authority, 443);
  if (!server) return;
  std::erase_if(challenges_, [&](const Challenge& earlier) { return earlier.login == login; });
  if (challenges_.size() == kMostChallenges) challenges_.pop_front();
  challenges_.push_back({login, *server, "/" + std::string(rest)});
}

std::vector<RegistryTokens::Login> RegistryTokens::LoginsFor(const egress::Destination& server,
                                                             const std::string& secret,
                                                             const RequestHead& request) const {
  std::vector<Login> logins;
  for (const Challenge& challenge : challenges_) {
    if (challenge.server == server && challenge.login.secret == secret && request.method == "GET" &&
        AsksOnlyForAScope(request.target, challenge.target)) {
      logins.push_back(challenge.login);
    }
  }
  return logins;
}

void RegistryTokens::NoteAnswer(const std::vector<Login>& logins, std::string_view answer) {
  const auto json = nlohmann::json::parse(answer, nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"token", "access_token"}) {
    const auto token = json.find(key);
    if (token == json.end() || !token->is_string()) continue;
    for (const Login& login : logins) {
      if (tokens_.size() == kMostTokens) tokens_.pop_front();
      tokens_.push_back({login, Sha256Hex(token->get<std::string>())});
    }
  }
}

std::optional<std::string> RegistryTokens::IssuedAuthorization(const Login& login,
                                                               const Headers& headers) const {
  if (tokens_.empty()) return std::nullopt;
  const auto token = AfterBearer(headers.Get("Authorization").value_or(""));
  if (!token || std::ranges::count(tokens_, Token{login, Sha256Hex(*token)}) == 0)
    return std::nullopt;
  return "Bearer " + std::string(*token);
}

}  // namespace bulkhead::gateway
