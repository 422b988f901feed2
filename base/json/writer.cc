#include "base/json/writer.h"

namespace bulkhead {

std::string WriteJson(const JsonValue& value, JsonCharset charset) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/charset == JsonCharset::kAscii,
                    JsonValue::error_handler_t::replace);
}

}  // namespace bulkhead
