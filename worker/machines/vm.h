// What a backend makes to hold a guest: something that runs, stops, and has two byte channels.
#pragma once

#include <string>

#include "base/async/task.h"
#include "base/io/process.h"

namespace bulkhead {

enum class Channel { kControl, kEgress };

// Destroying it ends the guest.
class Vm {
 public:
  enum class Channels { kKept, kDropped };

  virtual ~Vm() = default;

  // Channels that were dropped give no sign of it, and must be connected anew.
  virtual Task<Channels> Resume() = 0;
  virtual Task<> Pause() = 0;
  virtual void Kill() = 0;

  // The guest sees a channel's connections one after another.
  virtual Fd Connect(Channel channel) = 0;
  // Whoever had the last connection has closed it. For a VMM that cannot tell by itself.
  virtual void HangUp(Channel /*channel*/) {}
  // Success means that the guest shut itself down.
  virtual Task<ExitStatus> Wait() = 0;
  // The last that the VMM and the guest's console said, for error messages.
  virtual std::string LastWords() = 0;
  // Whether it was ended for taking more memory than it was given.
  virtual bool ran_out_of_memory() const { return false; }
};

}  // namespace bulkhead
