// A real NATS and Redis, for benchmarks that start single roles on them and count what each costs.
#pragma once

#include <set>

#include "base/async/signal.h"
#include "store/store.h"
#include "tests/support/local_servers.h"
#include "warmpool/registry.h"

namespace bulkhead {

// Its constructor runs the loop, so it is not for use within a coroutine.
class ControlPlane {
 public:
  ControlPlane();

  // `bulkhead ROLE`. The keys of `settings` are the config's.
  Process Start(const std::string& role, const Environment& settings = {}) const;

  // The jobs whose results have been published.
  size_t results() const { return results_.size(); }
  Task<> AwaitResults(size_t count);

  pid_t nats_pid() const { return nats_.pid(); }
  pid_t redis_pid() const { return redis_.pid(); }
  const Config& config() const { return config_; }
  Store& store() { return store_; }
  Registry& registry() { return registry_; }

 private:
  const LocalServer nats_{LocalServer::kNats};
  const LocalServer redis_{LocalServer::kRedis};
  const TemporaryFolder data_;
  const Environment variables_;
  const Config config_;
  Store store_{config_};
  Registry registry_{config_.redis()};
  std::set<std::string> results_;
  Signal progress_;
  Nats::Subscription subscription_;
};

// Of all its threads.
Duration CpuTimeOf(pid_t pid);

}  // namespace bulkhead
