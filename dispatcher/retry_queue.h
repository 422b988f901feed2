// Runs one kind of chore for many sandboxes, a few at a time, so that those for which it keeps
// failing cannot hold up the rest.
#pragma once

#include <functional>
#include <map>

#include "base/async/task_set.h"
#include "base/clock.h"
#include "model/names.h"

namespace bulkhead {

class RetryQueue {
 public:
  using Chore = std::function<Task<>(const SandboxKey&)>;

  // `verb` is for the log.
  RetryQueue(std::string verb, Chore chore) : verb_(std::move(verb)), chore_(std::move(chore)) {}

  // Must be said again before each StartWhatIsDue, or the sandbox is forgotten.
  void Want(const SandboxKey& key) { entries_[key].wanted = true; }
  void StartWhatIsDue();

 private:
  struct Entry {
    bool wanted = false;
    bool busy = false;
    int failures = 0;
    Time due;
  };

  Task<> Run(SandboxKey key);

  std::string verb_;
  Chore chore_;
  std::map<SandboxKey, Entry> entries_;
  TaskSet first_tries_;
  TaskSet retries_;
};

}  // namespace bulkhead
