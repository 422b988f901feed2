// How a stack notices that one of its servers runs but does not serve. See Service::Watchdog.
#pragma once

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

// `url` is of a user of the system account.
Task<std::string> WatchNats(std::string url, Path jetstream_folder);
Task<std::string> WatchRedis(std::string url);

}  // namespace bulkhead
