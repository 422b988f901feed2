// An HTTPS load generator. It runs over any stream, so a proxy on a socket and the gateway on its
// link get the very same client.
#pragma once

#include <functional>

#include "base/clock.h"
#include "base/io/stream.h"
#include "base/tls/context.h"

namespace bulkhead {

struct HttpLoad {
  using Connector = std::function<Task<std::unique_ptr<Stream>>()>;

  // How many requests this many connections complete in that time.
  Task<uint64_t> Repeat(std::string path, int connections, Duration span) const;
  // The same, with a new connection for each.
  Task<uint64_t> Reconnect(std::string path, int clients, Duration span) const;
  // The size of the body. All of these throw unless every status is 200.
  Task<uint64_t> Download(std::string path) const;

  Connector connect;
  TlsClient tls;
  std::string host;
};

}  // namespace bulkhead
