// Writes a file as `cat >` does, but only once all of the contents are here, so that an upload that
// breaks off changes nothing.
//
// A new file is written under another name, and appears whole. One that exists has to keep its
// owner, mode, hard links and readers, so the contents wait in a nameless file and are copied in.
#pragma once

#include <sys/stat.h>

#include "guest/files/actor.h"
#include "guest/files/draft.h"

namespace bulkhead::guest {

class Upload {
 public:
  // Throws at once if the file cannot be written. `disk` is a folder on the VM's own disk.
  Upload(const FileRequest& request, const Actor& actor, Path path, const Fd& disk);

  void Append(std::string_view bytes);
  Task<> Commit();

 private:
  void CheckWritable(const struct stat& old) const;
  void MakeDraft();
  // False if a file has taken the name meanwhile.
  bool PublishDraft() const;
  void CheckRoom() const;
  bool Free(uint64_t offset) const;
  Fd OpenEmptied() const;
  Task<> CopyInto(FdStream& file) const;

  const FileRequest& request_;
  const Actor& actor_;
  Path path_;
  const std::string action_ = "write " + Quote(path_.native());
  std::optional<Draft> draft_;
  Fd contents_;
  uint64_t size_ = 0;
};

}  // namespace bulkhead::guest
