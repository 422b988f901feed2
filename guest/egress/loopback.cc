#include "guest/egress/loopback.h"

#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io/fd.h"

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

void MakeEveryAddressLocal() {
  const struct {
    rtmsg route{.rtm_family = AF_INET,
                .rtm_table = RT_TABLE_LOCAL,
                .rtm_protocol = RTPROT_BOOT,
                .rtm_scope = RT_SCOPE_HOST,
                .rtm_type = RTN_LOCAL};
    AddressAttribute device{RTA_OIF, kLoopbackIndex};
    AddressAttribute source{RTA_PREFSRC, htonl(INADDR_LOOPBACK)};
  } body;
  TellKernel(RTM_NEWROUTE, body, "add a route");
}

}  // namespace bulkhead::guest
