// Keeps a streamed reply from falling silent, which clients and proxies take for a dead server.
#pragma once

#include "base/http/server.h"

namespace bulkhead {

using Producer = std::function<Task<>(const HttpResponse::Emit&)>;

// Sends what `produce` emits, and what `beat` returns every `interval` while it is quiet.
Producer WithHeartbeat(Duration interval, std::function<std::string()> beat, Producer produce);

}  // namespace bulkhead
