// Reaches the servers of a NATS cluster, one after another, and signs in.
#pragma once

#include <memory>
#include <vector>

#include "base/clients/nats_protocol.h"
#include "base/clients/server_access.h"
#include "base/io/socket.h"
#include "base/tls/context.h"

namespace bulkhead {

// To one server, which has admitted us.
struct NatsChannel {
  std::unique_ptr<Stream> stream;
  BufferedReader input{*stream};
  size_t max_payload = 0;
  std::string own_host;
};

class NatsDialer {
 public:
  // Throws kInvalidArgument for settings that cannot work.
  explicit NatsDialer(const ServerAccess& access);

  // Tries the next server. Throws kUnauthenticated if that turns us away, or we it.
  Task<std::unique_ptr<NatsChannel>> Dial();
  // Adds the other nodes that the server last dialled names in this INFO.
  void NoteCluster(std::string_view info);
  size_t servers() const { return servers_.size(); }

 private:
  struct Server {
    Endpoint endpoint;
    std::string certified_name;
    std::string login;  // user:password, or a token.
    bool configured = true;
  };

  static Server ParseUrl(std::string_view url);
  Task<std::unique_ptr<NatsChannel>> SignIn(Server server, Fd socket, std::string info);

  const ServerAccess access_;
  const bool insists_on_tls_;
  std::shared_ptr<const TlsClient> tls_;
  std::vector<Server> servers_;  // The one last dialled is last.
};

}  // namespace bulkhead
