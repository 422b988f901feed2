#include "guest/files/metadata.h"

#include <sys/xattr.h>

#include <array>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead::guest {
namespace {

std::string AttributeFor(std::string_view key) { return Format("user.e2b.{}", key); }

}  // namespace

Metadata ReadMetadata(const Path& path) {
  std::array<char, 4_KiB> buffer{};  // All that a file's attributes can take on our disk.
  const auto filled = [&](ssize_t size) { return std::string(buffer.data(), std::max(size, 0L)); };
  const std::string names = filled(listxattr(path.c_str(), buffer.data(), buffer.size()));
  const std::string prefix = AttributeFor("");
  Metadata metadata;
  for (const std::string_view name : Split(names, '\0')) {
    if (!name.starts_with(prefix)) continue;
    metadata[ToValidUtf8(name.substr(prefix.size()))] = ToValidUtf8(
        filled(getxattr(path.c_str(), std::string(name).c_str(), buffer.data(), buffer.size())));
  }
  return metadata;
}

void ReplaceMetadata(const Path& path, const Metadata& metadata) {
  for (const auto& [key, value] : ReadMetadata(path))
    removexattr(path.c_str(), AttributeFor(key).c_str());
  for (const auto& [key, value] : metadata) {
    if (setxattr(path.c_str(), AttributeFor(key).c_str(), value.data(), value.size(), 0) != 0)
      Fail(Code::kInvalidArgument, "the metadata {} does not fit the file", Quote(key));
  }
}

}  // namespace bulkhead::guest
