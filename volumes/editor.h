// Makes the next version of a volume. It reads and writes only what its changes touch.
#pragma once

#include <set>

#include "schemas/volume.pb.h"
#include "volumes/free_space.h"
#include "volumes/tree.h"

namespace bulkhead {

// What it finds includes its own changes, but it can read only the contents that were there before.
// Its calls throw kConflict if something is in the way, and kTooLarge if the volume is full.
class VolumeEditor : public VolumeTree {
 public:
  // It keeps the counts in `version`, and marks what it writes with `stamp`.
  VolumeEditor(ChunkWriter& writer, ChunkRef root, VolumeVersion& version, uint64_t stamp)
      : VolumeTree(writer.reader(), root),
        writer_(writer),
        edits_(writer, root),
        version_(version),
        stamp_(stamp) {}

  // The first call. Without a root, it begins an empty volume.
  Task<> Open();

  // It and its parents, as far as they are missing, for the owner of `like`.
  Task<> MakeFolders(std::string path, ErofsInode like);
  // With the mode, owner and time of `attributes`. It replaces any but a folder, and gives a folder
  // only those. Returns the inode's number.
  Task<uint32_t> Put(std::string path, ErofsInode attributes, PageRun contents = {});
  // Another name for a file.
  Task<> Link(std::string path, uint32_t number);
  Task<> SetAttributes(uint32_t number, ErofsInode attributes);
  Task<> Move(std::string from, std::string to);
  // With all that is in it.
  Task<> Remove(std::string path);

  VolumeVersion& version() { return version_; }
  bool changed() const { return !changed_blocks_.empty() || !changed_folders_.empty(); }
  // Returns the new root.
  Task<ChunkRef> Finish();

 private:
  Task<> MakeWayFor(std::string path, ErofsInode like);
  Task<> Attach(std::string path, ErofsInode inode);
  Task<> Detach(std::string path);
  Task<> Release(uint32_t number, std::vector<uint32_t>& unnamed);
  Task<> Resize(ErofsInode& inode, uint64_t size);
  Task<> Store(ErofsInode inode);
  Task<> WriteFolder(uint32_t number);
  Task<> WriteBlocks(uint32_t first, std::string bytes);

  ChunkWriter& writer_;
  PageEdits edits_;
  VolumeVersion& version_;
  const uint64_t stamp_;
  FreeSpace free_inodes_{kInodesOrder};
  FreeSpace free_blocks_{kImageOrder};
  std::set<uint32_t> changed_blocks_;  // Of the table.
  std::set<uint32_t> changed_folders_;
  uint64_t stores_ = 0;
};

}  // namespace bulkhead
