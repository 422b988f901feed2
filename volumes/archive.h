// Reads a tar archive into changes to a volume.
#pragma once

#include "volumes/editor.h"
#include "volumes/stager.h"

namespace bulkhead {

class Archive {
 public:
  // Its files are to go below `folder`.
  explicit Archive(std::string folder) : folder_(std::move(folder)) {}

  // Throws kInvalidArgument unless it is a whole archive of files, folders and links that stay
  // inside.
  Task<> Stage(std::string_view tar, Stager& stager, VolumeTree& latest);
  Task<> Apply(VolumeEditor& volume, ChunkRef staged) const;

 private:
  struct Member {
    std::string path;
    ErofsInode attributes;
    PageRun contents;
    std::optional<std::string> same_as;
  };

  const std::string folder_;
  std::vector<Member> members_;
};

}  // namespace bulkhead
