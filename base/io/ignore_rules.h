// Paths to leave out, as a .dockerignore file names them.
#pragma once

#include <string_view>
#include <vector>

#include "base/io/files.h"

namespace bulkhead {

class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view text);

  // The last rule that matches the path, or a folder that it is in, decides.
  bool Covers(const Path& path) const;
  bool has_exceptions() const;

 private:
  struct Rule {
    std::vector<Path> parts;
    bool exception;
  };
  std::vector<Rule> rules_;
};

}  // namespace bulkhead
