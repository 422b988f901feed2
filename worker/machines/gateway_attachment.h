// A VM's place at the gateway, as its worker holds it. The VM has a network only while this lives.
//
// If the gateway dies, this attaches the VM to the next one, with the policy last set and the
// account so far. Connections that were open then are lost.
#pragma once

#include <functional>

#include "base/async/task_set.h"
#include "base/clock.h"
#include "base/io/files.h"
#include "base/link/message_stream.h"
#include "schemas/gateway.pb.h"

namespace bulkhead::egress {

class Attachment {
 public:
  struct Terms {
    Path gateway_socket;
    gateway::Attach attach;
    // Connects to the VM's egress channel, each time anew.
    std::function<Fd()> open_channel;
    // Called when the gateway that had the channel has gone, or has let it go.
    std::function<void()> hang_up = [] {};
    // Asked every second. The gateway cuts the VM off at that time, unless it hears of a later one.
    std::function<Time()> lease_end;
  };

  explicit Attachment(Terms terms);

  // Waits until a gateway enforces the policy. Throws kInvalidArgument if it refuses to.
  Task<> Ready();
  // Opens the channel again, after a snapshot has dropped or cut it. Open connections go on.
  Task<> ReopenChannel();
  void ReopenChannelSoon();
  // Ends once the streams that `policy` forbids are closed; without a gateway, they all are. If it
  // throws kInvalidArgument, the old policy stands.
  Task<> ReplacePolicy(Egress policy);
  // Waits for the tripwire. The gateway has cut the network by then, unless the action is ALERT.
  Task<Alert> Alerted();
  // Ends the VM's network, and returns the final account.
  Task<EgressReport> Detach();

  // What the guest is to trust, once it is ready.
  const std::string& ca_certificate() const { return ca_certificate_; }
  // At most a moment old.
  const EgressReport& report() const { return terms_.attach.report(); }

 private:
  Task<> Maintain();
  Task<> Converse();
  Task<> Introduce();
  Task<> Listen(MessageStream& gateway);
  Task<> SendChannel();
  Task<bool> Command(gateway::Order order, Fd enclosed = {});

  Terms terms_;
  std::shared_ptr<MessageStream> gateway_;  // While connected.
  bool ready_ = false;
  std::string ca_certificate_;
  std::optional<Error> rejection_;
  uint64_t orders_ = 0;
  uint64_t answers_ = 0;
  std::string last_error_;
  Signal changed_;
  Semaphore ordering_{1};
  TaskSet tasks_;
};

}  // namespace bulkhead::egress
