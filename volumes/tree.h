// Reads the files of one version of a volume. Paths are as PathInVolume gives them, and lead
// through no link.
#pragma once

#include <map>

#include "volumes/image.h"
#include "volumes/page_edits.h"

namespace bulkhead {

// The folder of a path, and its last name.
std::pair<std::string, std::string> SplitLastName(std::string_view path);
std::string JoinPath(std::string_view folder, std::string_view name);

// For one task at a time. It keeps all the folders and inodes that it has read.
class VolumeTree {
 public:
  struct Folder {
    struct Entry {
      uint32_t inode;
      uint8_t type;
    };

    uint32_t parent = kErofsRoot;
    std::map<std::string, Entry> entries;
  };

  VolumeTree(ChunkReader& reader, ChunkRef root) : reader_(reader), root_(root) {}

  Task<std::optional<ErofsInode>> Find(std::string path);
  // kNotFound in place of nothing.
  Task<ErofsInode> Get(std::string path);
  // An empty run unless it is a regular file.
  Task<PageRun> FileAt(std::string path);
  Task<ErofsInode> InodeAt(uint32_t number);
  Task<Folder*> FolderAt(uint32_t number);

  PageRun ContentsOf(const ErofsInode& inode) const { return {root_, inode.place, inode.size}; }
  Task<std::string> Read(PageRun contents, Extent part = {0, UINT32_MAX});
  ChunkReader& reader() { return reader_; }

 protected:
  static constexpr uint32_t kInodesInBlock = kErofsBlock / kErofsInodeBytes;

  // The one that has this inode.
  Task<std::string*> TableBlockOf(uint32_t number);

  ChunkReader& reader_;
  const ChunkRef root_;
  std::map<uint32_t, std::string> table_;
  std::map<uint32_t, Folder> folders_;
};

}  // namespace bulkhead
