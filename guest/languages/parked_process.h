// An interpreter that has started, and waits for orders on its descriptor 3.
#pragma once

#include "guest/processes/user_process.h"

namespace bulkhead::guest {

struct ParkedProcess {
  // Ends once it says that it waits, or else has ended.
  static Task<ParkedProcess> Start(Command command);

  bool is_waiting() const { return control != nullptr; }
  // Its answer. It is empty if the process has ended, which then waits no more.
  Task<std::string> Ask(std::string question);
  // Gives it its last orders, if any, and lets it go on.
  Task<std::unique_ptr<UserProcess>> Release(std::string orders = {});

  std::unique_ptr<UserProcess> process;
  std::unique_ptr<FdStream> control;
};

}  // namespace bulkhead::guest
