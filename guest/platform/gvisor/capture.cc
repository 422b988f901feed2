#include "guest/platform/gvisor/capture.h"

#include <net/if.h>
// After net/if.h, whose names they would otherwise define again.
#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/io/socket.h"
#include "base/text/text.h"
#include "guest/egress/loopback.h"

namespace bulkhead::guest {
namespace {

// The kernel's own structures end in arrays of no size, so C++ cannot nest them.
template <class Record>
std::string BytesOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

// An entry of a legacy iptables table, with no match but `packets`.
std::string Rule(const ipt_ip& packets, std::string_view target_name, std::string argument) {
  argument.resize(XT_ALIGN(argument.size()));
  xt_entry_target target{};
  target.u.user.target_size = sizeof target + argument.size();
  target_name.copy(target.u.user.name, target_name.size());
  ipt_entry entry{.ip = packets, .target_offset = sizeof entry};
  entry.next_offset = sizeof entry + target.u.user.target_size;
  return BytesOf(entry) + BytesOf(target) + argument;
}

// iptables -t nat -A OUTPUT -p tcp ! -d 127.0.0.0/8 -j REDIRECT --to-ports PORT
void RedirectTo(uint16_t port) {
  const ipt_ip outbound{.dst = {htonl(IN_LOOPBACKNET << 24)},
                        .dmsk = {htonl(IN_CLASSA_NET)},
                        .proto = IPPROTO_TCP,
                        .invflags = IPT_INV_DSTIP};
  const nf_nat_ipv4_multi_range_compat ports{
      1, {{.flags = NF_NAT_RANGE_PROTO_SPECIFIED, .min = {htons(port)}, .max = {htons(port)}}}};

  ipt_replace table{.name = "nat"};
  std::vector<std::string> rules;
  for (const int hook :
       {NF_INET_PRE_ROUTING, NF_INET_LOCAL_IN, NF_INET_LOCAL_OUT, NF_INET_POST_ROUTING}) {
    table.valid_hooks |= 1U << hook;
    table.hook_entry[hook] = Join(rules, "").size();
    if (hook == NF_INET_LOCAL_OUT) rules.push_back(Rule(outbound, "REDIRECT", BytesOf(ports)));
    table.underflow[hook] = Join(rules, "").size();
    rules.push_back(Rule({}, XT_STANDARD_TARGET, BytesOf(-NF_ACCEPT - 1)));
  }
  rules.push_back(
      Rule({}, XT_ERROR_TARGET, BytesOf(std::array<char, XT_FUNCTION_MAXNAMELEN>{"ERROR"})));
  table.num_entries = rules.size();
  table.size = Join(rules, "").size();

  const std::string request = BytesOf(table) + Join(rules, "");
  const Fd raw(Checked(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_RAW), "make a socket"));
  Checked(setsockopt(raw.get(), SOL_IP, IPT_SO_SET_REPLACE, request.data(), request.size()),
          "add a firewall rule");
}

class RedirectCapture final : public ConnectionCapture {
 public:
  explicit RedirectCapture(uint16_t port) : port_(port) { Renew(); }

  void Renew() override {
    AddLoopbackAddress(0x01'00'00'01, 1);
    AddLoopbackAddress(0x80'00'00'01, 1);
    RedirectTo(port_);
  }

  sockaddr_in DestinationOf(const Fd& connection) const override {
    sockaddr_in wanted{};
    socklen_t size = sizeof wanted;
    getsockopt(connection.get(), SOL_IP, SO_ORIGINAL_DST, &wanted, &size);
    return wanted;
  }

 private:
  const uint16_t port_;
};

}  // namespace

std::unique_ptr<ConnectionCapture> CaptureByRedirect(const Fd& listener) {
  return std::make_unique<RedirectCapture>(LocalEndpoint(listener).port);
}

}  // namespace bulkhead::guest
