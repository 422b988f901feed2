#include "guest/platform/microvm/capture.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/error.h"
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

Fd MapHolding(const Fd& listener) {
  Fd map(Bpf(BPF_MAP_CREATE, "make a socket map", [](bpf_attr& it) {
    it.map_type = BPF_MAP_TYPE_SOCKMAP;
    it.key_size = sizeof(uint32_t);
    it.value_size = sizeof(uint64_t);
    it.max_entries = 1;
  }));
  const uint32_t key = 0;
  const uint64_t value = listener.get();
  Bpf(BPF_MAP_UPDATE_ELEM, "fill a socket map", [&](bpf_attr& it) {
    it.map_fd = map.get();
    it.key = AsNumber(&key);
    it.value = AsNumber(&value);
  });
  return map;
}

Fd LoadLookupProgram(const Fd& map) {
  constexpr uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr uint8_t kCopy = BPF_ALU64 | BPF_MOV | BPF_X;
  constexpr uint8_t kSet = BPF_ALU64 | BPF_MOV;
  constexpr uint8_t kSkipIf = BPF_JMP | BPF_JEQ;
  constexpr uint8_t kSkipUnless = BPF_JMP | BPF_JNE;
  constexpr uint8_t kCall = BPF_JMP | BPF_CALL;
  // Operation, destination, source, offset, constant. Every skip lands on the last two.
  const auto program = std::to_array<bpf_insn>({
      {kCopy, 6, 1},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, family)},
      {kSkipUnless, 2, 0, 19, AF_INET},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, protocol)},
      {kSkipUnless, 2, 0, 17, IPPROTO_TCP},
      {kLoad, 2, 6, offsetof(bpf_sk_lookup, local_ip4)},
      {BPF_ALU64 | BPF_AND, 2, 0, 0, 0xff},
      {kSkipIf, 2, 0, 14, IN_LOOPBACKNET},
      // listener = map[0]
      {BPF_ST | BPF_MEM | BPF_W, 10, 0, -4, 0},
      {kCopy, 2, 10},
      {BPF_ALU64, 2, 0, 0, -4},                      // Adds.
      {BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map.get()},  // Loads a constant, in two instructions.
      {},
      {kCall, 0, 0, 0, BPF_FUNC_map_lookup_elem},
      {kSkipIf, 0, 0, 7, 0},
      // assign(lookup, listener, 0); release(listener)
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
  return Fd(Bpf(BPF_PROG_LOAD, "load a BPF program", [&](bpf_attr& it) {
    it.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    it.expected_attach_type = BPF_SK_LOOKUP;
    it.insns = AsNumber(program.data());
    it.insn_cnt = program.size();
    it.license = AsNumber("Apache-2.0");
  }));
}

class BpfCapture final : public ConnectionCapture {
 public:
  explicit BpfCapture(const Fd& listener) : map_(MapHolding(listener)) {
    AddLoopbackAddress(INADDR_LOOPBACK + 1,
                       8);  // With only 127.0.0.1, glibc concludes that there is no IPv4.
    MakeEveryAddressLocal();
    const Fd program = LoadLookupProgram(map_);
    const Fd network = OpenFile("/proc/self/ns/net", O_RDONLY);
    attachment_ = Fd(Bpf(BPF_LINK_CREATE, "attach a BPF program", [&](bpf_attr& it) {
      it.link_create.prog_fd = program.get();
      it.link_create.target_fd = network.get();
      it.link_create.attach_type = BPF_SK_LOOKUP;
    }));
  }

  sockaddr_in DestinationOf(const Fd& connection) const override {
    sockaddr_in wanted{};
    socklen_t size = sizeof wanted;
    getsockname(connection.get(), reinterpret_cast<sockaddr*>(&wanted), &size);
    return wanted;
  }

 private:
  Fd map_;
  Fd attachment_;
};

}  // namespace

std::unique_ptr<ConnectionCapture> CaptureByBpf(const Fd& listener) {
  return std::make_unique<BpfCapture>(listener);
}

}  // namespace bulkhead::guest
