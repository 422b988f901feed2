// What runs in a fake VM: an agent that speaks the real protocol, and knows one program.
//
// That is `work NAME MILLISECONDS PADDING`. It adds its name to the guest's diary, takes that long,
// and prints the diary as one line and then so many more bytes. A snapshot holds the diary.
// A writable volume gets a file that is named by the diary, and by chance.
#pragma once

#include "base/async/task_set.h"
#include "base/io/fd.h"
#include "base/link/link.h"
#include "base/link/message_stream.h"
#include "model/resources.h"
#include "schemas/guest.pb.h"
#include "tests/simulation/fleet/ledger.h"

namespace bulkhead::simulation {

class FakeGuest {
 public:
  // It begins stopped.
  FakeGuest(Ledger& ledger, Ledger::Vm vm, std::string diary);
  ~FakeGuest();

  void SetRunning(bool running);
  void Resize(const Resources& size);
  // The host's end of a new control channel.
  Fd Connect();
  const std::string& diary() const { return diary_; }

 private:
  Task<> Serve(Fd channel);
  Task<> AcceptRequests();
  Task<> Answer(std::unique_ptr<Stream> stream);
  Task<> Run(const guest::Spawn& spawn, MessageStream& host);
  Task<> SendWrites(MessageStream& host);
  Task<> RunFor(Duration span);

  Ledger& ledger_;
  Ledger::Vm vm_;
  std::string diary_;
  Signal switched_;
  std::map<std::string, Event> killed_;  // By process.
  Link link_{Link::Side::kResponder, 256};
  TaskSet carrier_;
  TaskSet requests_;
};

}  // namespace bulkhead::simulation
