// How users name a template: "NAME", "NAME:TAG" or "NAME@VERSION".
#pragma once

#include <string>
#include <string_view>

#include "model/names.h"

namespace bulkhead {

struct TemplateNameKind {
  static constexpr size_t kLongest = 64;
  static constexpr std::string_view kWhat = "template name";
};
using TemplateName = Name<TemplateNameKind>;

constexpr const char* kDefaultTag = "latest";

struct TemplateReference {
  // These throw kInvalidArgument.
  static TemplateReference Parse(std::string_view text);
  static std::string CheckedTag(std::string_view text);

  // What jobs, sandboxes and snapshots keep: "NAME@VERSION", or the name of a built-in template.
  std::string Pinned() const { return version.empty() ? name.str() : name.str() + '@' + version; }

  TemplateName name;
  std::string tag;      // Empty if none is given.
  std::string version;  // Perhaps only its beginning.
};

}  // namespace bulkhead
