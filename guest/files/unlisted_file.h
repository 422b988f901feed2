// A file that can be opened by its path, but that no listing of its folder shows.
//
// An exec's script has to lie among the user's files, since that is where every language looks for
// what a script imports. Yet `git add`, `tar` and `ls` must not find it. The overlay reads listings
// from the VM's own disk, but answers for a name from the kernel's cache for as long as the file is
// open. So the file is kept open, and moved aside on that disk.
#pragma once

#include "guest/files/draft.h"

namespace bulkhead::guest {

class UnlistedFile {
 public:
  // Takes over `path`, which is open as `file`, and removes it in the end. `disk` is the top of the
  // overlay's upper layer. A file on another file system stays in view.
  UnlistedFile(Path path, Fd file, const Fd& disk);
  UnlistedFile(const UnlistedFile&) = delete;
  ~UnlistedFile();

 private:
  const Path path_;
  const DraftName name_{path_.filename()};
  const Fd file_;
  const Fd& disk_;
  const Path aside_;  // From `disk_`.
  Fd folder_;         // Where it was on that disk, if it was moved.
};

}  // namespace bulkhead::guest
