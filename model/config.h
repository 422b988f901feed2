// One TOML file configures every role. Its keys, types and defaults are schemas/config.proto.
#pragma once

#include <string>
#include <string_view>

#include "base/clients/server_access.h"
#include "base/io/process.h"
#include "schemas/config.pb.h"

namespace bulkhead {

// Variables named BULKHEAD_<TABLE>__<KEY> override the file. An unknown key in either is an error.
Config ParseConfig(std::string_view toml, std::string_view file_name,
                   const Environment& environment);

// Reads `file`, unless it is empty, the process's environment, and then `overrides`, which are
// variables too. Fills in the default folders.
Config LoadConfig(const Path& file, Environment overrides = {});

// The variable that overrides a key such as "worker.max_jobs".
std::string ConfigVariable(std::string_view key);

ServerAccess AccessTo(const Config::Nats& nats);
ServerAccess AccessTo(const Config::Redis& redis);

}  // namespace bulkhead
