#include "api/heartbeat.h"

#include "base/async/combinators.h"
#include "base/async/sync.h"

namespace bulkhead {

Producer WithHeartbeat(Duration interval, std::function<std::string()> beat, Producer produce) {
  return [=](const HttpResponse::Emit& emit) -> Task<> {
    Semaphore sending(1);
    Time last_sent = Now();
    const HttpResponse::Emit in_turn = [&](std::string_view data) -> Task<> {
      const auto turn = co_await sending.Acquire();
      co_await emit(data);
      last_sent = Now();
    };
    const auto keep_beating = [&]() -> Task<> {
      for (;;) {
        co_await Sleep(interval);
        if (Now() - last_sent >= interval / 2) co_await in_turn(beat());
      }
    };
    Semaphore::Permit last_turn;  // So that no beat is cut in half at the end.
    const auto produce_all = [&]() -> Task<> {
      co_await produce(in_turn);
      last_turn = co_await sending.Acquire();
    };
    co_await Race(produce_all(), keep_beating());
  };
}

}  // namespace bulkhead
