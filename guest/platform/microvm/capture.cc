#include "guest/platform/microvm/capture.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/error.h"
#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "guest/egress/loopback.h"

namespace bulkhead::guest {
namespace {

// The kernel insists that every byte that a command does not use is zero.
template <class Fill>
int Bpf(bpf_cmd command, std::string_view action, Fill fill) {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  fill(attributes);
  return static_cast<int>(
      Checked(syscall(SYS_bpf, command, &attributes, sizeof attributes), action));
}

uint64_t AsNumber(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Both kinds have keys of 32 bits and values of 64.
Fd NewMap(bpf_map_type type, uint32_t most) {
  return Fd(Bpf(BPF_MAP_CREATE, "make a BPF map", [&](bpf_attr& it) {
    it.map_type = type;
    it.key_size = sizeof(uint32_t);
    it.value_size = sizeof(uint64_t);
    it.max_entries = most;
    it.map_flags = type == BPF_MAP_TYPE_HASH ? BPF_F_NO_PREALLOC : 0;
  }));
}

// Without a value, it removes the key.
void SetInMap(const Fd& map, uint32_t key, std::optional<uint64_t> value) {
  Bpf(value ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, "change a BPF map", [&](bpf_attr& it) {
    it.map_fd = map.get();
    it.key = AsNumber(&key);
    it.value = value ? AsNumber(&*value) : 0;
  });
}

enum SocketKey { kListenerKey, kNameServerKey };

Fd LoadLookupProgram(const Fd& sockets, const Fd& own_addresses) {
  constexpr uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr uint8_t kStore = BPF_ST | BPF_MEM | BPF_W;
  constexpr uint8_t kCopy = BPF_ALU64 | BPF_MOV | BPF_X;
  constexpr uint8_t kSet = BPF_ALU64 | BPF_MOV;
  constexpr uint8_t kSkipIf = BPF_JMP | BPF_JEQ;
  constexpr uint8_t kSkipUnless = BPF_JMP | BPF_JNE;
  constexpr uint8_t kCall = BPF_JMP | BPF_CALL;
  constexpr int16_t kToEnd = INT16_MAX;
  // Operation, destination, source, offset, constant. Keys are on the stack.
  auto program = std::to_array<bpf_insn>({
      {kCopy, 6, 1},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, family)},
      {kSkipUnless, 2, 0, kToEnd, AF_INET},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, local_ip4)},
      {BPF_STX | BPF_MEM | BPF_W, 10, 2, -4},
      {BPF_ALU64 | BPF_AND, 2, 0, 0, 0xff},
      {kSkipIf, 2, 0, kToEnd, IN_LOOPBACKNET},
      // if (own_addresses[address]) pass
      {kCopy, 2, 10},
      {BPF_ALU64, 2, 0, 0, -4},                                // Adds.
      {BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, own_addresses.get()},  // Loads, in two instructions.
      {},
      {kCall, 0, 0, 0, BPF_FUNC_map_lookup_elem},
      {kSkipUnless, 0, 0, kToEnd, 0},
      // socket = sockets[is TCP ? kListenerKey : is DNS ? kNameServerKey : pass]
      {kStore, 10, 0, -4, kListenerKey},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, protocol)},
      {kSkipIf, 2, 0, 3, IPPROTO_TCP},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, local_port)},
      {kSkipUnless, 2, 0, kToEnd, 53},
      {kStore, 10, 0, -4, kNameServerKey},
      {kCopy, 2, 10},
      {BPF_ALU64, 2, 0, 0, -4},
      {BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, sockets.get()},
      {},
      {kCall, 0, 0, 0, BPF_FUNC_map_lookup_elem},
      {kSkipIf, 0, 0, kToEnd, 0},
      // assign(lookup, socket, 0); release(socket)
      {kCopy, 7, 0},
      {kCopy, 1, 6},
      {kCopy, 2, 7},
      {kSet, 3, 0, 0, 0},
      {kCall, 0, 0, 0, BPF_FUNC_sk_assign},
      {kCopy, 1, 7},
      {kCall, 0, 0, 0, BPF_FUNC_sk_release},
      {kSet, 0, 0, 0, SK_PASS},
      {BPF_JMP | BPF_EXIT},
  });
  for (size_t i = 0; i < program.size(); ++i) {
    if (program[i].off == kToEnd) program[i].off = static_cast<int16_t>(program.size() - 3 - i);
  }
  return Fd(Bpf(BPF_PROG_LOAD, "load a BPF program", [&](bpf_attr& it) {
    it.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    it.expected_attach_type = BPF_SK_LOOKUP;
    it.insns = AsNumber(program.data());
    it.insn_cnt = program.size();
    it.license = AsNumber("Apache-2.0");
  }));
}

void SwitchOn(const Fd& socket, int option, int level = SOL_IP) {
  const int on = 1;
  Checked(setsockopt(socket.get(), level, option, &on, sizeof on), "set up a socket");
}

class BpfCapture final : public ConnectionCapture {
 public:
  BpfCapture(const Fd& listener, const Fd& name_server) : name_server_(Duplicate(name_server)) {
    SwitchOn(listener, IP_TRANSPARENT);
    // A captured connection holds the port that it was for, which the guest's own server may want.
    SwitchOn(listener, SO_REUSEADDR, SOL_SOCKET);
    SetInMap(sockets_, kListenerKey, listener.get());
    // With only 127.0.0.1, glibc concludes that there is no IPv4.
    AddLoopbackAddress(INADDR_LOOPBACK + 1, 8);
    MakeEveryAddressLocal();
    const Fd program = LoadLookupProgram(sockets_, own_addresses_);
    const Fd network = OpenFile("/proc/self/ns/net", O_RDONLY);
    attachment_ = Fd(Bpf(BPF_LINK_CREATE, "attach a BPF program", [&](bpf_attr& it) {
      it.link_create.prog_fd = program.get();
      it.link_create.target_fd = network.get();
      it.link_create.attach_type = BPF_SK_LOOKUP;
    }));
    tasks_.Spawn(FollowAddresses());
  }

  sockaddr_in DestinationOf(const Fd& connection) const override {
    sockaddr_in wanted{};
    socklen_t size = sizeof wanted;
    getsockname(connection.get(), reinterpret_cast<sockaddr*>(&wanted), &size);
    return wanted;
  }

 private:
  // A connection to a bridge of the guest's own, such as Docker's, is not on its way out.
  Task<> FollowAddresses() {
    FdStream changes(SubscribeToAddresses());
    for (std::set<uint32_t> known;; co_await Failure(changes.Read())) {
      const std::set<uint32_t> present = OwnAddresses();
      for (const uint32_t address : known) {
        if (!present.contains(address)) SetInMap(own_addresses_, htonl(address), std::nullopt);
      }
      for (const uint32_t address : present) SetInMap(own_addresses_, htonl(address), 1);
      if (!present.empty() && name_server_) ServeOtherNetworks();
      known = present;
    }
  }

  // Containers cannot reach our loopback, so they ask some public name server. And Docker takes any
  // local address for its own, which would bring all that leaves for a port to whoever publishes
  // it.
  void ServeOtherNetworks() {
    const Fd name_server = std::move(name_server_);
    SwitchOn(name_server, IP_TRANSPARENT);
    SwitchOn(name_server, IP_PKTINFO);
    SetInMap(sockets_, kNameServerKey, name_server.get());
    MakeLoopbackTheLastResort();
  }

  Fd name_server_;  // Until it serves other networks.
  const Fd sockets_ = NewMap(BPF_MAP_TYPE_SOCKMAP, 2);
  const Fd own_addresses_ = NewMap(BPF_MAP_TYPE_HASH, 1024);
  Fd attachment_;
  TaskSet tasks_;
};

}  // namespace

std::unique_ptr<ConnectionCapture> CaptureByBpf(const Fd& listener, const Fd& name_server) {
  return std::make_unique<BpfCapture>(listener, name_server);
}

}  // namespace bulkhead::guest
