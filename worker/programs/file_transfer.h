// Moves a program's files in and out of a VM that has a past, by requests that any agent serves.
#pragma once

#include "base/io/glob.h"
#include "worker/programs/guest_request.h"
#include "worker/programs/program_output.h"

namespace bulkhead {

// The files of the process with this id, which is about to be spawned.
class StagedFiles {
 public:
  // `script` is where the spec's code goes; empty if it has none.
  StagedFiles(Machine& machine, std::string process, std::string script)
      : machine_(machine), process_(std::move(process)), script_(std::move(script)) {}

  // The script, and perhaps the spec's `files`. Throws a Refusal if one cannot be written.
  Task<> Write(const JobSpec& spec, bool with_files);
  // Has the script removed, and does not wait for that.
  Task<> Withdraw();

 private:
  guest::Request RequestFor(guest::FileRequest::Kind kind, const std::string& path) const;

  Machine& machine_;
  const std::string process_;
  const std::string script_;
  bool written_ = false;
};

// Those below the working folder that the patterns match, and that the user can read.
Task<> FetchFiles(Machine& machine, const JobSpec& spec, ProgramOutput& output);

// As the user sees it. Nothing if it cannot be read, and kTooLarge once `allowance`, which counts
// the memory of the entries, is used up.
Task<std::vector<FolderEntry>> ListGuestFolder(Machine& machine, const Path& folder,
                                               size_t& allowance);

}  // namespace bulkhead
