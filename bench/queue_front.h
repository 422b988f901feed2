// A real api and dispatcher that take jobs, and stand-in workers that come when they are called.
#pragma once

#include <array>

#include "base/crypto.h"
#include "base/http/client.h"
#include "bench/control_plane.h"

namespace bulkhead {

// Its constructor runs the loop, so it is not for use within a coroutine.
class QueueFront {
 public:
  static constexpr std::array kProcesses = {"api", "dispatcher", "NATS", "Redis"};

  // Or else the start would weigh on a short run, and flatter a long one.
  Task<> WarmUp();

  Task<> SubmitOneByOne(int jobs, size_t clients);
  // Returns the batch's id. Making the request is not part of `took`.
  Task<std::string> SubmitBatch(int jobs, Duration& took);
  // Until all that was submitted has its result. Throws if any had one before.
  Task<> Drain();
  Task<size_t> CountResults(std::string batch);

  const std::array<pid_t, kProcesses.size()>& pids() const { return pids_; }
  double PeakMib(size_t process) const;

 private:
  RequestHead Head(std::string method, std::string target) const;
  Task<std::string> Post(std::string target, const std::string& body);

  ControlPlane plane_;
  const Endpoint address_{"127.0.0.1", FreePort()};
  const std::string key_ = RandomHex(16);
  const Process api_ =
      plane_.Start("api", {{"api.listen", address_.ToString()}, {"api.admin_key", key_}});
  const Process dispatcher_ = plane_.Start("dispatcher");
  const std::array<pid_t, kProcesses.size()> pids_ = {api_.pid(), dispatcher_.pid(),
                                                      plane_.nats_pid(), plane_.redis_pid()};
  HttpClient http_{address_};
  size_t submitted_ = 0;
  size_t drained_ = 0;
};

}  // namespace bulkhead
