// Joins values that are JSON text already. Parsing them into a tree first would take many times
// their size, and round their numbers.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace bulkhead {

std::string SpliceJsonArray(const std::vector<std::string>& values);
// The names are any text, and are written in ASCII.
std::string SpliceJsonObject(const std::map<std::string, std::string>& members);

}  // namespace bulkhead
