#include "base/io/stop_signals.h"

#include <csignal>
#include <vector>

#include "base/async/loop.h"
#include "base/async/sync.h"
#include "base/async/uv_handle.h"

namespace bulkhead {

struct StopSignals::Watchers {
  Mailbox<int> received;
  std::vector<UvHandle<uv_signal_t>> handles;
};

StopSignals::StopSignals() : watchers_(std::make_unique<Watchers>()) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current{};
    sigaction(number, nullptr, &current);
    if (number == SIGHUP && current.sa_handler == SIG_IGN) continue;  // Under nohup.
    uv_signal_t* const handle = watchers_->handles.emplace_back(new uv_signal_t).get();
    uv_signal_init(Loop::uv(), handle);
    handle->data = &watchers_->received;
    uv_signal_start(
        handle,
        [](uv_signal_t* raised, int which) {
          static_cast<Mailbox<int>*>(raised->data)->Push(which);
        },
        number);
  }
}

StopSignals::~StopSignals() = default;

Task<int> StopSignals::Next() { return watchers_->received.Pop(); }

}  // namespace bulkhead
