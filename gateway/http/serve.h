// Serves a guest's connection in either version of HTTP, until it ends.
#pragma once

#include <functional>

#include "base/async/sync.h"
#include "base/io/stream.h"
#include "gateway/http/exchange.h"

namespace bulkhead::gateway {

// It is cancelled once the event is set. If it throws, its response is broken off.
using RequestHandler = std::function<Task<>(Inbound&, Event& stop)>;

// A request cannot be stopped apart from its connection here, so the caller must cancel this once
// `stop` is set.
Task<> ServeHttp1(Stream& stream, RequestHandler handle, Event& stop);
Task<> ServeHttp2(Stream& stream, RequestHandler handle);

}  // namespace bulkhead::gateway
