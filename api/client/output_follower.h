// Reads a job's output as it is written: from its worker while it runs, and the rest from its
// result. Both are addressed by offset, so a reader can start late or come back.
#pragma once

#include "api/client/job_watch.h"
#include "api/client/stored_result.h"
#include "store/store.h"
#include "warmpool/worker_links.h"

namespace bulkhead {

struct OutputPosition {
  // "attempt-stdout-stderr"
  static OutputPosition Parse(std::string_view text);
  std::string ToString() const;

  uint32_t attempt = 0;
  uint64_t out = 0;
  uint64_t err = 0;
};

struct OutputEvent {
  // After kRestart, the output is that of a new attempt, from its beginning.
  enum Kind { kStdout, kStderr, kRestart } kind;
  std::string bytes;  // Never ends inside a character that goes on.
  OutputPosition after;
};

class OutputFollower {
 public:
  OutputFollower(Store& store, WorkerLinks& links, JobKey key, std::shared_ptr<JobWatch> watch,
                 OutputPosition from, MemoryAccount memory)
      : store_(store),
        links_(links),
        key_(std::move(key)),
        watch_(std::move(watch)),
        position_(from),
        memory_(std::move(memory)) {}

  // What has been written since the last call. Waits about a second if that is nothing.
  Task<std::vector<OutputEvent>> Next();
  // Whether there was more than Next could return.
  bool behind() const { return behind_; }
  // Without its output. Set once Next has returned the last of that.
  const std::optional<Job>& finished() const { return finished_; }

 private:
  Task<> ReadFromWorker();
  void ReadFromRecord();
  Task<> ReadFromBlob();
  void Add(OutputEvent::Kind kind, std::string_view bytes, bool last);

  Store& store_;
  WorkerLinks& links_;
  const JobKey key_;
  std::shared_ptr<JobWatch> watch_;
  OutputPosition position_;
  MemoryAccount memory_;
  std::string held_out_;  // The start of a character.
  std::string held_err_;
  std::vector<OutputEvent> news_;
  bool behind_ = false;
  std::optional<OutputExtents> extents_;
  std::optional<BlobReader> blob_;  // Of stdout until that has all been read, and then of stderr.
  std::string block_;
  std::string_view unread_;  // Of block_.
  bool reading_err_ = false;
  std::optional<Job> finished_;
};

}  // namespace bulkhead
