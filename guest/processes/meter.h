// Samples the guest's use of CPU, memory and disk. It is idle until it is first asked, so that a
// job pays nothing for it.
#pragma once

#include <deque>

#include "base/async/task_set.h"
#include "base/link/message_stream.h"
#include "schemas/workspace.pb.h"

namespace bulkhead::guest {

class Meter {
 public:
  // Sends the samples that it has kept.
  Task<> Report(MessageStream& host);

 private:
  void Sample();

  std::deque<Usage> samples_;
  uint64_t busy_ticks_ = 0;
  uint64_t all_ticks_ = 0;
  TaskSet sampling_;
};

}  // namespace bulkhead::guest
