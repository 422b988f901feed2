// A program's standard input: what its spec has, or what a client streams to it by offset.
#pragma once

#include "base/async/signal.h"
#include "base/async/task.h"
#include "schemas/job.pb.h"

namespace bulkhead {

class ProgramInput {
 public:
  explicit ProgramInput(const JobSpec& spec) : spec_(spec) {}

  bool is_empty() const { return !spec_.stream_stdin() && given().empty(); }
  // The next bytes, or none at the end.
  Task<std::string> Read();

  // Takes those of the bytes that it has not had, once the program has taken the ones before. It
  // takes none if they leave a gap, so a client that is ahead of a new attempt learns to start
  // over.
  Task<> Offer(uint64_t offset, std::string_view bytes, bool close);
  JobInput progress() const;

 private:
  std::string_view given() const {
    return spec_.stdin().empty() ? spec_.stdin_base64() : spec_.stdin();
  }

  const JobSpec& spec_;
  uint64_t read_ = 0;
  std::string offered_;  // What follows that.
  bool closed_ = false;
  Signal changed_;
};

}  // namespace bulkhead
