// Carries out one Run request: input files, the program with its pipes, and the collected files.
#pragma once

#include "base/link/message_stream.h"
#include "guest/languages/parked.h"
#include "guest/processes/control_group.h"

namespace bulkhead::guest {

class ProgramRun {
 public:
  ProgramRun(Run& run, MessageStream& host) : run_(run), host_(host) {}

  Task<> Carry(Parked& parked);
  // Ends the program and its process group, or keeps it from starting.
  void Kill();

 private:
  struct Output {
    FdStream& pipe;
    Event::KindCase kind;
    uint64_t allowance;
  };

  Task<std::vector<Path>> ReceiveFiles(std::unique_ptr<BlankScript> blank);
  Task<Exit> Execute();
  Task<Exit> Supervise();
  Task<> FeedInput();
  Task<> Relay(Output& output);
  Task<> Forward(Output& output, std::string bytes);
  Task<> SendCollectedFiles();

  Run& run_;
  MessageStream& host_;
  std::optional<ControlGroup> group_;
  std::unique_ptr<UserProcess> program_;
  bulkhead::Event ended_;
  bool killed_ = false;
};

}  // namespace bulkhead::guest
