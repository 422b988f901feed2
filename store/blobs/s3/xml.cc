#include "store/blobs/s3/xml.h"

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "base/text/text.h"

namespace bulkhead::s3 {
namespace {

Xml CopyElement(const boost::property_tree::ptree::value_type& source) {
  Xml element{.name = source.first, .text = source.second.data()};
  for (const auto& child : source.second) element.children.push_back(CopyElement(child));
  return element;
}

}  // namespace

Xml Xml::Parse(const std::string& document) {
  namespace tree = boost::property_tree;
  std::istringstream input(std::string(Trim(document)));
  tree::ptree roots;
  try {
    tree::read_xml(input, roots, tree::xml_parser::no_comments);
  } catch (const tree::xml_parser_error&) {
    return {};
  }
  return roots.empty() ? Xml() : CopyElement(roots.front());
}

const Xml& Xml::operator[](std::string_view child) const {
  static const Xml kAbsent;
  const auto found = std::ranges::find(children, child, &Xml::name);
  return found == children.end() ? kAbsent : *found;
}

}  // namespace bulkhead::s3
