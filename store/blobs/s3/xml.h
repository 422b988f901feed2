// The XML of AWS's replies. This is the only file that knows Boost.PropertyTree's parser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::s3 {

struct Xml {
  // The root element, or an empty one if it is not XML.
  static Xml Parse(const std::string& document);

  // The first child of that name, or an empty element.
  const Xml& operator[](std::string_view child) const;

  std::string name;
  std::string text;
  std::vector<Xml> children;
};

}  // namespace bulkhead::s3
