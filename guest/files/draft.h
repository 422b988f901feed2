// The agent's own temporary files, which watches, surveys and the saves of volumes pass over.
#pragma once

#include "base/io/files.h"

namespace bulkhead::guest {

constexpr std::string_view kDraftPrefix = ".bulkhead-";

// Whether the prefix is followed by random digits, as in the name of a draft or an exec's script.
// It is for those who hear of a file after it has gone, and so cannot ask DraftName.
bool LooksLikeDraft(std::string_view name);

// Marks a random file name as the agent's for as long as it exists. The prefix alone does not tell,
// since users may give it to their files too.
class DraftName {
 public:
  static bool IsHeld(const std::string& name);

  explicit DraftName(std::string name);
  DraftName(const DraftName&) = delete;
  ~DraftName();

 private:
  const std::string name_;
};

// An unused name in a folder. Whatever still has it in the end is removed.
class Draft {
 public:
  explicit Draft(const Path& folder);
  Draft(const Draft&) = delete;
  ~Draft() { RemoveTree(path_); }

  const Path& path() const { return path_; }

 private:
  const Path path_;
  const DraftName name_{path_.filename()};
};

}  // namespace bulkhead::guest
