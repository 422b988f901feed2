// What a caller can do with the files of one volume, in no protocol's terms. Each change is a
// version. Paths are as the caller gave them, and lead through no link.
#pragma once

#include "base/http/server.h"
#include "volumes/catalog.h"

namespace bulkhead {

struct VolumeFile {
  google::protobuf::Timestamp modified_at() const;

  std::string path;  // From a slash.
  ErofsInode inode;
  std::string target;  // Of a link.
};

// What is not given stays as it is, or for a new file is the usual.
struct FileAttributeChange {
  ErofsInode AppliedTo(ErofsInode inode) const;

  std::optional<uint32_t> mode;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<int64_t> modified_seconds;
};

class VolumeFiles {
 public:
  enum class IfThere { kReplace, kRefuse };

  // It reads `version`, of which 0 is the latest, and charges what is large to `memory`.
  VolumeFiles(Store& store, VolumeCatalog& catalog, VolumeKey key, uint32_t version,
              MemoryAccount memory)
      : store_(store),
        catalog_(catalog),
        key_(std::move(key)),
        version_(version),
        memory_(std::move(memory)) {}

  Task<VolumeFile> Stat(std::string path);
  // Of a file, that file. A `depth` of 0 is any.
  Task<std::vector<VolumeFile>> List(std::string path, uint32_t depth);
  Task<HttpResponse> Download(std::string path, uint64_t offset);

  // These make the folders that lead to it. `read` gives nothing at the end.
  Task<VolumeFile> Upload(std::string path, FileAttributeChange attributes, IfThere if_there,
                          std::function<Task<std::string>()> read);
  Task<VolumeFile> Unpack(std::string folder, std::string tar);
  Task<VolumeFile> MakeFolder(std::string path, FileAttributeChange attributes, IfThere if_there);
  Task<VolumeFile> MakeLink(std::string path, std::string target);

  Task<VolumeFile> SetAttributes(std::string path, FileAttributeChange attributes);
  // As `mv` does, into a folder that exists.
  Task<VolumeFile> Move(std::string from, std::string to);
  Task<VolumeFile> Remove(std::string path, bool recursive);

 private:
  // `verb` and `path` make the version's cause.
  Task<> Commit(std::string_view verb, std::string path, VolumeCatalog::Change change);

  Store& store_;
  VolumeCatalog& catalog_;
  const VolumeKey key_;
  const uint32_t version_;
  Reservation memory_;
};

}  // namespace bulkhead
