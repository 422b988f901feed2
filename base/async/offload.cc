#include "base/async/offload.h"

#include <uv.h>

#include <cstdlib>
#include <string>

#include "base/async/lanes.h"
#include "base/async/loop.h"
#include "base/async/sync.h"

namespace bulkhead {
namespace {

struct PoolWork {
  uv_work_t request{};
  std::function<void()> function;
  std::exception_ptr error;
  Event done;
  std::shared_ptr<PoolWork> libuv_reference;
};

// This is libuv's only way. It is done before there are threads.
[[maybe_unused]] const int kSizedThePool =
    setenv("UV_THREADPOOL_SIZE", std::to_string(kLanes* kThreadsPerLane + 2).c_str(), 0);

}  // namespace

Task<> RunInThreadPool(std::function<void()> work) {
  const auto state = std::make_shared<PoolWork>();
  state->request.data = state.get();
  state->function = std::move(work);
  state->libuv_reference = state;
  uv_queue_work(
      Loop::uv(), &state->request,
      [](uv_work_t* request) {
        auto& running = *static_cast<PoolWork*>(request->data);
        try {
          running.function();
        } catch (...) {
          running.error = std::current_exception();
        }
      },
      [](uv_work_t* request, int) {
        const auto finished = std::move(static_cast<PoolWork*>(request->data)->libuv_reference);
        finished->done.Set();
      });
  co_await state->done.Wait();
  if (state->error) std::rethrow_exception(state->error);
}

}  // namespace bulkhead
