// What a program printed, and the files that were collected from it, within their limits. However
// much that is, it takes little memory.
#pragma once

#include <vector>

#include "base/async/signal.h"
#include "base/io/pieces.h"
#include "schemas/guest.pb.h"
#include "schemas/job.pb.h"
#include "worker/programs/spool.h"

namespace bulkhead {

class ProgramOutput {
 public:
  static constexpr size_t kMostFiles = 10'000;

  // `limit` is for each stream. Spools go in `folder`.
  void Begin(const Path& folder, uint64_t limit);

  // Takes a `stdout` or `stderr` event, and ignores any other.
  Task<> Add(const guest::Event& event);
  const Spool& out() const { return out_; }
  const Spool& err() const { return err_; }
  // Notified when either grows.
  Signal& grew() { return grew_; }

  // A piece with a path begins a file, and ends the one before. False once there is no more room.
  Task<bool> AddFilePiece(const guest::FilePiece& piece);
  // A file is returned whole or not at all, so one that may be unfinished is left out.
  void BreakOffFiles();
  void EndFile() { file_is_open_ = false; }

  // Whether anything was cut or left out.
  bool truncated() const { return truncated_; }

  // A Result that has only the output and files, in Protobuf's binary form. This object must last
  // as long as that is read.
  Task<Pieces> Serialize() const;

 private:
  struct CollectedFile {
    std::string path;
    bool executable;
    Extent contents;
  };

  uint64_t limit_ = 0;
  Spool out_;
  Spool err_;
  Signal grew_;
  Spool contents_;
  std::vector<CollectedFile> files_;
  uint64_t path_bytes_ = 0;
  bool file_is_open_ = false;
  bool truncated_ = false;
};

}  // namespace bulkhead
