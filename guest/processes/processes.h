// The background processes of a sandbox, by id.
#pragma once

#include "guest/processes/background.h"

namespace bulkhead::guest {

class Processes {
 public:
  Task<> Start(const Spawn& spawn, MessageStream& host);
  Task<> List(MessageStream& host);
  Task<> Serve(const ProcessRequest& request, MessageStream& host);

 private:
  std::shared_ptr<Background> Find(const ProcessRequest& request) const;

  std::list<std::shared_ptr<Background>> all_;  // Oldest first.
};

}  // namespace bulkhead::guest
