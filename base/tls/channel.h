// A connection that has TLS or not, as it was configured.
#pragma once

#include <memory>

#include "base/io/fd.h"
#include "base/io/stream.h"
#include "base/tls/openssl.h"

namespace bulkhead {

// Owns the socket. With a session, it ends once the handshake has.
Task<std::unique_ptr<Stream>> OpenChannel(Fd socket, OpenSsl<SSL> session);

}  // namespace bulkhead
