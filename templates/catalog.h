// The templates that jobs can ask for.
#pragma once

#include <string>
#include <vector>

namespace bulkhead {

inline const std::vector<std::string>& TemplateNames() {
  static const std::vector<std::string> names = {"base"};
  return names;
}

}  // namespace bulkhead
