// Reads multipart/form-data as it comes, so that an upload of any size takes no memory.
#pragma once

#include "api/client/workspace.h"

namespace bulkhead::e2b {

// Malformed input is kInvalidArgument.
class MultipartReader {
 public:
  struct Part {
    std::string name;
    std::string filename;
  };

  MultipartReader(std::string_view content_type, ByteSource body);

  // Skips what is left of the part before. Nothing after the last.
  Task<std::optional<Part>> NextPart();
  // The next bytes of the part, or none at its end.
  Task<std::string> Read();

 private:
  Task<> Fill();

  ByteSource body_;
  std::string delimiter_;
  std::string buffer_ = "\r\n";  // The first delimiter has no line before it.
};

}  // namespace bulkhead::e2b
