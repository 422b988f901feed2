#include "base/async/alarm.h"

#include <algorithm>

#include "base/async/loop.h"
#include "base/async/uv_handle.h"

namespace bulkhead {

struct Alarm::Timer {
  UvHandle<uv_timer_t> handle{new uv_timer_t};
};

Alarm::Alarm(Duration span, Signal& signal) : timer_(std::make_unique<Timer>()) {
  uv_timer_t* const handle = timer_->handle.get();
  uv_timer_init(Loop::uv(), handle);
  handle->data = &signal;
  uv_update_time(Loop::uv());
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(std::max(span, 0ns));
  uv_timer_start(
      handle, [](uv_timer_t* due) { static_cast<Signal*>(due->data)->Notify(); },
      milliseconds.count(), 0);
}

Alarm::~Alarm() = default;

bool Alarm::rung() const {
  return uv_is_active(reinterpret_cast<uv_handle_t*>(timer_->handle.get())) == 0;
}

void AwaitEvents(const Signal& runnable) {
  uv_run(Loop::uv(), runnable.awaited() ? UV_RUN_NOWAIT : UV_RUN_ONCE);
}

}  // namespace bulkhead
