// A Sentry's control socket, as runsc's own commands use it: a call and its answer are one JSON
// value each, and files go along as descriptors.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead {

// Throws kInternal, with the Sentry's reason, if the call fails.
Task<> CallSentry(const Path& socket, std::string method, const nlohmann::json& argument,
                  std::vector<Fd> files = {});

}  // namespace bulkhead
