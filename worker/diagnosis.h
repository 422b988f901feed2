// What a worker would choose on this host, why, and what that means.
#pragma once

#include <string>
#include <vector>

#include "base/async/task.h"
#include "schemas/config.pb.h"

namespace bulkhead {

struct Finding {
  enum Level { kGood, kCaution, kBroken } level;
  std::string topic;
  std::string text;
};

Task<std::vector<Finding>> DiagnoseWorker(Config config);

}  // namespace bulkhead
