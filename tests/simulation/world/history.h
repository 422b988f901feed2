// What happened in a simulation. BULKHEAD_TEST_TRACE=1 prints all of it as it happens.
#pragma once

#include <deque>
#include <string>

#include "tests/support/test_host.h"

namespace bulkhead::simulation {

class History {
 public:
  // Something that a reader wants to know: a fault, a request, a line of a log.
  void Tell(std::string_view event);
  // Something of which there is much, such as a message.
  void Trace(std::string_view event);

  // Equal for two runs only if the same things happened at the same times.
  size_t digest() const { return digest_; }
  // The last that was told.
  std::string Recent() const;

 private:
  const bool printing_ = !TestSetting("TRACE").empty();
  size_t digest_ = 0;
  std::deque<std::string> recent_;
};

}  // namespace bulkhead::simulation
