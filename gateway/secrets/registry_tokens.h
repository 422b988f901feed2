// The bearer tokens that image registries have issued to one sandbox in exchange for its secrets.
//
// Such a registry takes no password itself. It names a token server, which takes the secret and
// answers with a token for the client to present. The gateway drops any other credential of a
// guest's, which may be someone else's, so it has to see where this one came from. Every step is
// one that a guest cannot choose: the challenge at the registry's root, and the answer of the very
// URL that it names to a request that holds nothing of the guest's but a scope.
#pragma once

#include <deque>
#include <optional>

#include "base/http/message.h"
#include "model/egress/host.h"

namespace bulkhead::gateway {

// Every request here is one that goes over TLS with the secret of that name.
class RegistryTokens {
 public:
  // A registry, as seen by the holder of one secret.
  struct Login {
    bool operator==(const Login&) const = default;

    egress::Destination registry;
    std::string secret;
  };

  void NoteChallenge(const Login& login, const RequestHead& request, const ResponseHead& response);
  // The logins that the request to `server` asks a token for.
  std::vector<Login> LoginsFor(const egress::Destination& server, const std::string& secret,
                               const RequestHead& request) const;
  // `answer` is the body with which that request succeeded.
  void NoteAnswer(const std::vector<Login>& logins, std::string_view answer);
  // The request's Authorization, if that is a token for this login.
  std::optional<std::string> IssuedAuthorization(const Login& login, const Headers& headers) const;

 private:
  struct Challenge {
    Login login;
    egress::Destination server;
    std::string target;
  };
  struct Token {
    bool operator==(const Token&) const = default;

    Login login;
    std::string digest;
  };

  // The latest of each.
  std::deque<Challenge> challenges_;
  std::deque<Token> tokens_;
};

}  // namespace bulkhead::gateway
