// Drains what a VMM and its guest print, and keeps the end of it for error messages.
#pragma once

#include <string>

#include "base/async/task_set.h"
#include "base/io/fd_stream.h"

namespace bulkhead {

class Console {
 public:
  explicit Console(Fd pipe);

  std::string LastWords();

 private:
  Task<> Drain();
  void Remember(std::string_view text);

  FdStream pipe_;
  std::string last_words_;
  TaskSet tasks_;
};

}  // namespace bulkhead
