// What a guest finds itself on, under any VMM.
#pragma once

#include <string_view>

namespace bulkhead {

// The guest's user has sudo, so its kernel has nothing to hide from it. Page-table isolation would
// make an emulator drop its caches on every system call.
constexpr std::string_view kKernelArguments =
    "console=ttyS0 quiet panic=-1 no_timer_check nokaslr mitigations=off init_on_alloc=0 "
    "hardened_usercopy=off randomize_kstack_offset=off apparmor=0 audit=0 psi=0 nowatchdog "
    "preempt=none";

}  // namespace bulkhead
