// What a guest with egress sees as its network. A VM without egress never makes one of these.
#pragma once

#include "base/async/task_set.h"
#include "base/io/process.h"
#include "base/link/link.h"
#include "guest/egress/capture.h"
#include "guest/egress/name_book.h"

namespace bulkhead::guest {

class Network {
 public:
  explicit Network(std::string_view ca_certificate);

  // After every restore.
  void Renew() { capture_->Renew(); }
  // To be added to every program's environment.
  const Environment& variables() const { return variables_; }

 private:
  Task<> AnswerQueries(Fd socket);
  Task<> Carry(Fd connection);
  Task<> Relay(Stream& program, std::string host, uint16_t port);

  const Environment variables_;
  NameBook names_;
  Link link_{Link::Side::kResponder,
             /*max_streams=*/0,
             {.own = Link::kLargestWindow, .peer = Link::kStreamWindow}};
  std::unique_ptr<ConnectionCapture> capture_;
  TaskSet tasks_;
};

}  // namespace bulkhead::guest
