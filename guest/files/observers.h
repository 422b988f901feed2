// Watches that tell in detail what happens in a folder, at once or when they are asked.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/async/task_set.h"
#include "guest/files/watch.h"

namespace bulkhead::guest {

class Observer {
 public:
  explicit Observer(const FileRequest& request);

  // Sends what has happened since the last time, or throws if some of it was missed.
  Task<> Flush(MessageStream& host);
  // The same as it happens, until it is cancelled.
  Task<> Report(MessageStream& host);

 private:
  Task<> Collect();
  void Note(const Path& path, Notice::Kind kind);

  Actor actor_;
  const Path folder_;
  const bool with_entries_;
  FolderWatch watch_;
  std::deque<Notice> notices_;
  std::optional<Error> failure_;
  Signal changed_;
  TaskSet collecting_;
};

// Those that outlast a request. They are kept here because an api keeps nothing.
class Observers {
 public:
  void Start(const FileRequest& request);
  Task<> Poll(const std::string& name, MessageStream& host);
  void Stop(const std::string& name);

 private:
  std::shared_ptr<Observer> Find(const std::string& name) const;

  std::map<std::string, std::shared_ptr<Observer>> by_name_;
};

Observers& KeptObservers();

}  // namespace bulkhead::guest
