#include "templates/reference.h"

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

TemplateReference TemplateReference::Parse(std::string_view text) {
  if (text.find('@') != text.npos) {
    const auto [name, version] = Cut(text, '@');
    if (version.size() < 8 || version.size() > 64 ||
        version.find_first_not_of("0123456789abcdef") != version.npos) {
      Fail(Code::kInvalidArgument, "invalid template version {}; give 8 or more of its digits",
           Quote(version));
    }
    return {.name = TemplateName(name), .version = std::string(version)};
  }
  const auto [name, tag] = Cut(text, ':');
  return {.name = TemplateName(name), .tag = name == text ? "" : CheckedTag(tag)};
}

std::string TemplateReference::CheckedTag(std::string_view text) {
  if (!IsName(ReplaceAll(text, ".", "_"), 128)) {
    Fail(Code::kInvalidArgument, R"(invalid tag {}; use 1 to 128 letters, digits, ".", "-" or "_")",
         Quote(text));
  }
  return std::string(text);
}

}  // namespace bulkhead
