// The /etc/profile of most images replaces PATH, and with it what their ENV added. E2B's commands
// all run in login shells.
#pragma once

#include "base/io/process.h"

namespace bulkhead::guest {

// Adds a script to /etc/profile.d, if the image needs one.
void LetLoginsKeepPath();
// If the command is a login shell, tells that script what to put back.
void KeepPathOf(Command& command);

}  // namespace bulkhead::guest
