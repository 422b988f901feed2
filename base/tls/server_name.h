// Server Name Indication for libraries that make their own OpenSSL connections, and forget it.
#pragma once

namespace bulkhead {

// From now on, every client in this process that checks a host's name also asks for it. A server
// that has several certificates needs that to choose one.
void SendServerNames();

}  // namespace bulkhead
