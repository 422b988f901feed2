// A DNS server that records what it is asked.
#pragma once

#include <map>
#include <set>

#include "base/async/task_set.h"
#include "base/io/socket.h"

namespace bulkhead {

class MockResolver {
 public:
  MockResolver();

  std::string address;
  std::map<std::string, std::vector<std::string>> records;  // Names, and their IPv4 addresses.
  std::set<std::string> asked;

 private:
  Task<> Serve(Fd socket);
  std::string Answer(std::string_view query);

  TaskSet server_;
};

}  // namespace bulkhead
