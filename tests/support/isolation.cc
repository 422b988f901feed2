#include "tests/support/isolation.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/io/files.h"

namespace bulkhead {

void IsolateNetwork() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWNET) != 0) {
    Checked(unshare(CLONE_NEWUSER | CLONE_NEWNET), "make a network namespace");
    WriteFile("/proc/self/setgroups", "deny");
    WriteFile("/proc/self/uid_map", Format("{0} {0} 1", user));
    WriteFile("/proc/self/gid_map", Format("{0} {0} 1", group));
  }
  const Fd control(Checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  Checked(ioctl(control.get(), SIOCSIFFLAGS, &loopback), "bring loopback up");

  const auto set_alias = [&](unsigned long what, std::string_view address) {
    ifreq alias{.ifr_ifrn = {"lo:1"}};
    reinterpret_cast<sockaddr_in&>(alias.ifr_addr) = {
        .sin_family = AF_INET, .sin_addr = {inet_addr(std::string(address).c_str())}};
    Checked(ioctl(control.get(), what, &alias), "add addresses to loopback");
  };
  set_alias(SIOCSIFADDR, kOwnPublicAddress);
  set_alias(SIOCSIFNETMASK, "255.255.255.0");
}

}  // namespace bulkhead
