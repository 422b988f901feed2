#include "base/json/splice.h"

#include "base/json/writer.h"
#include "base/text/text.h"

namespace bulkhead {

std::string SpliceJsonArray(const std::vector<std::string>& values) {
  return '[' + Join(values, ",") + ']';
}

std::string SpliceJsonObject(const std::map<std::string, std::string>& members) {
  std::string json = "{";
  for (const auto& [name, value] : members) {
    if (json.size() > 1) json += ',';
    json.append(WriteJson(name, JsonCharset::kAscii)).append(":").append(value);
  }
  json += '}';
  return json;
}

}  // namespace bulkhead
