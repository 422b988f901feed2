#include "model/names.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

bool IsName(std::string_view text, size_t longest) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_'; };
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, allowed);
}

std::string CheckedName(std::string_view text, size_t longest, std::string_view what) {
  if (!IsName(text, longest)) {
    Fail(Code::kInvalidArgument, R"(invalid {} {}; use 1 to {} letters, digits, "-" or "_")", what,
         Quote(text), longest);
  }
  return std::string(text);
}

}  // namespace bulkhead
