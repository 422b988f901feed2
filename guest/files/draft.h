// The agent's own temporary files, which watches and surveys pass over.
#pragma once

#include "base/crypto.h"
#include "base/io/files.h"

namespace bulkhead::guest {

constexpr std::string_view kDraftPrefix = ".bulkhead-";

// An unused name in a folder. Whatever still has it in the end is removed.
class Draft {
 public:
  explicit Draft(const Path& folder) : path_(folder / (std::string(kDraftPrefix) + RandomHex(6))) {}
  Draft(const Draft&) = delete;
  ~Draft() { RemoveTree(path_); }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace bulkhead::guest
