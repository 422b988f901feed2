// Reads a job's output as it is written: from its worker while it runs, and the rest from its
// result. Both are addressed by offset, so a reader can start late or come back.
#pragma once

#include "api/job_watch.h"
#include "store/store.h"

namespace bulkhead {

struct OutputPosition {
  // "attempt-stdout-stderr"
  static OutputPosition Parse(std::string_view text);
  std::string ToString() const;

  uint32_t attempt = 0;
  uint64_t out = 0;
  uint64_t err = 0;
};

struct OutputNews {
  // After kRestart, the output is that of a new attempt, from its beginning.
  enum Kind { kStdout, kStderr, kRestart } kind;
  std::string bytes;  // Never ends inside a character that goes on.
  OutputPosition after;
};

class OutputFollower {
 public:
  OutputFollower(Store& store, const JobKey& key, StoredJob known, OutputPosition from)
      : store_(store), key_(key), watch_(store.jobs, key, std::move(known)), position_(from) {}

  // What has been written since the last call. Waits about a second if that is nothing.
  Task<std::vector<OutputNews>> Next();
  // Set once Next has returned the last of the output.
  std::optional<Job>& finished() { return finished_; }

 private:
  Task<> ReadFromWorker();
  Task<> ReadFromResult();
  void Add(OutputNews::Kind kind, std::string_view bytes, bool last);

  Store& store_;
  const JobKey key_;
  JobWatch watch_;
  OutputPosition position_;
  std::string held_out_;  // The start of a character.
  std::string held_err_;
  std::vector<OutputNews> news_;
  std::optional<Job> finished_;
};

}  // namespace bulkhead
