// Reads the kinds of argument that several commands take.
#pragma once

#include <google/protobuf/map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead {

// Throws unless it is UTF-8.
std::string TextArgument(std::string_view text);
// Each is NAME=VALUE. `option` is named in the error.
void SetPairs(std::string_view option, const std::vector<std::string>& pairs,
              google::protobuf::Map<std::string, std::string>& map);
// `seconds` may be 0.
uint32_t ToMilliseconds(std::string_view option, double seconds);
uint32_t TimeoutMilliseconds(double seconds);
// A file's bytes, or standard input's for "-".
std::string ReadInput(const std::string& name, size_t limit);
// The same for text, as ReadTextFile takes it.
std::string ReadTextInput(const std::string& name, size_t limit);

}  // namespace bulkhead
