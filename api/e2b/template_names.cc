#include "api/e2b/template_names.h"

#include "base/text/text.h"
#include "templates/reference.h"

namespace bulkhead::e2b {
namespace {

constexpr const char* kE2bDefaultTag = "default";

std::string NativeTag(std::string_view tag) {
  return std::string(tag == kE2bDefaultTag ? kDefaultTag : tag);
}

}  // namespace

std::string NativeTemplate(std::string_view reference) {
  const auto [name, tag] = Cut(reference, ':');
  const std::string native(name);
  return tag.empty() ? native : native + ':' + NativeTag(tag);
}

std::vector<std::string> NativeTags(const google::protobuf::RepeatedPtrField<std::string>& tags) {
  std::vector<std::string> native;
  std::ranges::transform(tags, std::back_inserter(native), NativeTag);
  return native;
}

std::string E2bTag(const std::string& tag) { return tag == kDefaultTag ? kE2bDefaultTag : tag; }

std::string StatusOf(const TemplateBuild& build) {
  switch (build.state()) {
    case TemplateBuild::STATE_UNSPECIFIED:
    case TemplateBuild::QUEUED:
      return "waiting";
    case TemplateBuild::RUNNING:
      return "building";
    case TemplateBuild::SUCCEEDED:
      return "ready";
    default:
      return "error";
  }
}

}  // namespace bulkhead::e2b
