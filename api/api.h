// The api role: the HTTP front. It keeps no state, so any number may run.
#pragma once

#include <memory>

#include "base/async/task.h"
#include "base/monitor.h"
#include "schemas/config.pb.h"

namespace bulkhead {

struct System;

// The routes of every protocol.
class Front {
 public:
  // `port` is the one that clients connect to.
  Front(System& system, uint16_t port, Obstacle obstacle);
  ~Front();

  const Router& router() const { return router_; }

 private:
  struct Protocols;

  Router router_;
  std::unique_ptr<Protocols> protocols_;
};

// Runs until it is cancelled.
Task<> RunApi(Config config);

}  // namespace bulkhead
