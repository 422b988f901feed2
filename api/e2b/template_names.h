// E2B's names for templates and tags, and Bulkhead's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schemas/template.pb.h"

namespace bulkhead::e2b {

// Of "NAME" or "NAME:TAG".
std::string NativeTemplate(std::string_view reference);
std::vector<std::string> NativeTags(const google::protobuf::RepeatedPtrField<std::string>& tags);
std::string E2bTag(const std::string& tag);
std::string StatusOf(const TemplateBuild& build);

}  // namespace bulkhead::e2b
