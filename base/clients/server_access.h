// Where a client finds its server, and how each proves itself to the other.
#pragma once

#include <string>

namespace bulkhead {

// All but the URL are paths, and may be empty.
struct ServerAccess {
  std::string url;
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;
  std::string credentials_file;  // NATS alone has one.
};

}  // namespace bulkhead
