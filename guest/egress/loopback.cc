#include "guest/egress/loopback.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <unistd.h>

#include <memory>

#include "base/error.h"

namespace bulkhead::guest {
namespace {

constexpr int kLoopbackIndex = 1;

struct AddressAttribute {
  AddressAttribute(uint16_t type, uint32_t value) : header{sizeof *this, type}, number(value) {}

  rtattr header;
  uint32_t number;
};

template <class Body>
void TellKernel(uint16_t type, const Body& body, std::string_view action) {
  const struct {
    nlmsghdr header;
    Body body;
  } request{{sizeof request, type, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE}, body};
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } reply{};
  const Fd kernel(Checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), action));
  Checked(write(kernel.get(), &request, sizeof request), action);
  Checked(read(kernel.get(), &reply, sizeof reply), action);
  if (reply.outcome.error != 0 && reply.outcome.error != -EEXIST)
    FailWithErrno(action, -reply.outcome.error);
}

void ChangeLocalRoute(uint16_t change, uint8_t table) {
  const struct {
    rtmsg route;
    AddressAttribute device{RTA_OIF, kLoopbackIndex};
    AddressAttribute source{RTA_PREFSRC, htonl(INADDR_LOOPBACK)};
  } body{{.rtm_family = AF_INET,
          .rtm_table = table,
          .rtm_protocol = RTPROT_BOOT,
          .rtm_scope = RT_SCOPE_HOST,
          .rtm_type = RTN_LOCAL}};
  TellKernel(change, body, "change a route");
}

}  // namespace

void AddLoopbackAddress(uint32_t address, uint8_t prefix) {
  const struct {
    ifaddrmsg address;
    AddressAttribute local;
  } body{{.ifa_family = AF_INET,
          .ifa_prefixlen = prefix,
          .ifa_scope = RT_SCOPE_HOST,
          .ifa_index = kLoopbackIndex},
         {IFA_LOCAL, htonl(address)}};
  TellKernel(RTM_NEWADDR, body, "add an address");
}

void MakeEveryAddressLocal() { ChangeLocalRoute(RTM_NEWROUTE, RT_TABLE_LOCAL); }

void MakeLoopbackTheLastResort() {
  ChangeLocalRoute(RTM_NEWROUTE, RT_TABLE_DEFAULT);
  ChangeLocalRoute(RTM_DELROUTE, RT_TABLE_LOCAL);
}

std::set<uint32_t> OwnAddresses() {
  ifaddrs* first = nullptr;
  Checked(getifaddrs(&first), "list the addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::set<uint32_t> addresses;
  for (const ifaddrs* each = first; each; each = each->ifa_next) {
    if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET) continue;
    const uint32_t address = ntohl(reinterpret_cast<sockaddr_in*>(each->ifa_addr)->sin_addr.s_addr);
    if (address >> 24 != IN_LOOPBACKNET) addresses.insert(address);
  }
  return addresses;
}

Fd SubscribeToAddresses() {
  constexpr const char* kAction = "follow the addresses";
  Fd kernel(Checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), kAction));
  const sockaddr_nl group{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR};
  Checked(bind(kernel.get(), reinterpret_cast<const sockaddr*>(&group), sizeof group), kAction);
  return kernel;
}

}  // namespace bulkhead::guest
