// What a guest cannot do, even as root, and what it cannot learn.
#include <fcntl.h>
#include <sys/socket.h>

#include <csignal>

#include "base/bytes.h"
#include "base/crypto.h"
#include "cli/stack/servers.h"
#include "store/records/leases.h"
#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

using Confinement = EgressTest;

constexpr std::string_view kOnlyApi = R"({"allow": [{"host": "api.test"}]})";

// In the bytes of `file` from `start` to `end`, as far as they can be read.
bool RangeHolds(const Fd& file, uint64_t start, uint64_t end, std::string_view needle) {
  std::string block(4_MiB, '\0');
  for (; start < end; start += block.size() - needle.size()) {
    const ssize_t count =
        pread(file.get(), block.data(), std::min<uint64_t>(block.size(), end - start),
              static_cast<off_t>(start));
    if (count <= 0) break;
    if (memmem(block.data(), count, needle.data(), needle.size())) return true;
  }
  return false;
}

bool FileHolds(const Path& path, std::string_view needle) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && std::ranges::any_of(DataExtents(file.get()), [&](const Extent& data) {
           return RangeHolds(file, data.offset, data.offset + data.length, needle);
         });
}

// A Sentry's memory is read from its file. Through the mapping that would fill all of it, for
// which the worker would end the machine.
bool MemoryHolds(pid_t pid, std::string_view needle) {
  constexpr std::string_view kSentryMemory = "/memfd:runsc-memory";
  for (const Path& descriptor : std::filesystem::directory_iterator(Format("/proc/{}/fd", pid))) {
    std::error_code closed;
    if (std::filesystem::read_symlink(descriptor, closed).native().starts_with(kSentryMemory) &&
        FileHolds(descriptor, needle))
      return true;
  }
  const Fd memory = OpenFile(Format("/proc/{}/mem", pid), O_RDONLY);
  const std::string maps = ReadFile(Format("/proc/{}/maps", pid));
  return std::ranges::any_of(Split(maps, '\n'), [&](std::string_view line) {
    const auto [range, rights] = Cut(line, ' ');
    const auto [start, end] = Cut(range, '-');
    return rights.starts_with("rw") && line.find(kSentryMemory) == line.npos &&
           RangeHolds(memory, std::stoull(std::string(start), nullptr, 16),
                      std::stoull(std::string(end), nullptr, 16), needle);
  });
}

bool FolderHolds(const Path& folder, std::string_view needle) {
  const std::filesystem::recursive_directory_iterator entries(folder);
  return std::any_of(begin(entries), end(entries), [&](const auto& entry) {
    return entry.is_regular_file() && FileHolds(entry, needle);
  });
}

TEST_F(Confinement, CanarySecretIsNowhereButAtTheOrigin) {
  const std::string canary = "canary" + RandomHex(16);
  const std::string marker =
      "marker" + RandomHex(16);  // Goes the same way, to show that we can look.
  Event searched;
  origin_.handler = [&](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    if (request.head.target == "/hold") co_await searched.Wait();
    const std::string echo = Format("{} {}", marker, request.header("Authorization"));
    co_await peer.stream.Write(MockOrigin::Response(echo, Format("X-Echo: {}\r\n", echo)));
  };
  SetSecret({"canary", "--host", "api.test"}, canary);
  const std::string id =
      stack_
          .Submit(WithEgress(Python(R"(
import os, urllib.request
reply = urllib.request.urlopen("https://api.test/echo")
kept = f"{reply.headers}{reply.read().decode()}"
print(kept)
print(kept, file=open("kept", "w"), flush=True)
os.sync()
urllib.request.urlopen("https://api.test/hold")
)"),
                             R"({"allow": [{"host": "api.test", "secret": "canary"}]})"))
          .id();
  ASSERT_TRUE(Eventually([&] { return OriginWasAskedFor("/hold"); }));
  ASSERT_EQ(origin_.requests.at(0).header("Authorization"), "Bearer " + canary);

  const auto members = stack_.Members();
  ASSERT_EQ(stack_.Vmms().size(), 1);
  for (const pid_t pid : {stack_.Vmms()[0], members.at("worker-1").pid}) {
    EXPECT_TRUE(MemoryHolds(pid, marker)) << pid;
    EXPECT_FALSE(MemoryHolds(pid, canary)) << pid;
  }
  EXPECT_TRUE(FolderHolds(stack_.data_folder() / "workers", marker)) << "the guest's disk";
  EXPECT_FALSE(FolderHolds(stack_.data_folder(), canary));

  EXPECT_EQ(stack_.Vmms().size(), 1) << "it did not outlast the search";

  searched.Set();
  const std::string job = ToJson(stack_.Get(id, 60));
  EXPECT_THAT(job, HasSubstr(Format("{} Bearer {}", marker, std::string(canary.size(), '*'))));
  for (const std::string& text : {job, stack_.Logs(), stack_.Cli({"audit", "--json"}).out,
                                  stack_.Cli({"secret", "list", "--json"}).out}) {
    EXPECT_THAT(text, AllOf(Not(IsEmpty()), Not(HasSubstr(canary))));
  }
  EXPECT_TRUE(MemoryHolds(members.at("redis").pid, "worker-1"));
  for (const char* name : {"redis", "nats", "dispatcher-1", "worker-1"}) {
    EXPECT_FALSE(MemoryHolds(members.at(name).pid, canary)) << name;
  }
  stack_.Stop(SIGTERM);
  EXPECT_TRUE(FolderHolds(stack_.data_folder() / "jetstream", marker));
  EXPECT_FALSE(FolderHolds(stack_.data_folder(), canary));
}

TEST_F(Confinement, LookingUpANameTellsNobody) {
  const Result result = stack_.Run(WithEgress(Python(R"(
import socket, urllib.request
print(socket.gethostbyname("marker.other.test"))
for url in ("http://marker.other.test", "http://api.test"):
    try: print(urllib.request.urlopen(url).status)
    except OSError as error: print(error.status)
)"),
                                              kOnlyApi));
  EXPECT_EQ(result.stdout(), "198.18.0.1\n403\n200\n") << result.stderr();
  EXPECT_THAT(resolver_.asked, ElementsAre("api.test"));
}

TEST_F(Confinement, NothingButTcpLeavesEvenForRoot) {
  Fd udp(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr everywhere{.sa_family = AF_INET};
  ASSERT_EQ(bind(udp.get(), &everywhere, sizeof everywhere), 0);
  const Result result = stack_.Run(WithEgress(Bash(Format(R"(sudo python3 -c '
import os, socket
print([name for _, name in socket.if_nameindex()])
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.connect(("11.0.0.2", {}))
udp.send(b"leak")
try: udp.recv(9)
except OSError as error: print(error.strerror)
')",
                                                          LocalEndpoint(udp).port)),
                                              R"({"publicInternet": true})"));
  EXPECT_EQ(result.stdout(), "['lo']\nConnection refused\n") << result.stderr();
  EXPECT_EQ(FdStream(std::move(udp)).ReadNow(), std::nullopt);
}

TEST_F(Confinement, JobWithoutEgressHasNoNetworkAndNeedsNoGateway) {
  const pid_t gateway = stack_.Members().at("gateway-1").pid;
  kill(gateway, SIGSTOP);
  const Result result = stack_.Run(
      Bash("curl -s http://11.0.0.2; echo $? $SSL_CERT_FILE; ls /usr/local/share/ca-certificates"));
  kill(gateway, SIGCONT);
  EXPECT_EQ(result.stdout(), "7\n");
  EXPECT_FALSE(result.has_egress());
  EXPECT_EQ(origin_.connections, 0);
}

TEST_F(Confinement, PinnedNameDoesNotOpenTheStacksOwnServers) {
  Nats nats(NatsUrl(FromJson<Installation>(ReadFile(stack_.data_folder() / "installation.json"))));
  Await(nats.WaitUntilConnected());
  JetStream jetstream(nats);
  const std::string worker =
      Await(Bucket<WorkerLease>(jetstream, "leases").Get("worker-1")).value()->address();
  std::vector<std::string> ports;
  for (const std::string& url :
       {worker, stack_.variable("NATS_URL"), stack_.variable("BULKHEAD_URL"),
        stack_.Members().at("worker-1").monitor_url,
        stack_.Members().at("gateway-1").monitor_url}) {
    ports.push_back(url.substr(url.rfind(':') + 1));
  }
  const Result result = stack_.Run(WithEgress(
      Bash(Format("curl -s -w '%{{stderr}}%{{http_code}} ' 'http://git.test:{{80,{}}}'",
                  Join(ports, ","))),
      Format(R"({{"allow": [{{"host": "git.test", "ports": [80, {}]}}]}})", Join(ports, ","))));
  EXPECT_EQ(result.stderr(), "200 403 403 403 403 403 ");
  EXPECT_EQ(result.egress().denials(0).reason(), AuditEvent::PRIVATE_ADDRESS);
}

TEST_F(Confinement, RootThatWritesArbitraryFramesOnItsLinksGainsNothing) {
  // The agent has the ports open, so root borrows its descriptors (pidfd_getfd).
  JobSpec spec = Bash("sudo python3 scribble.py");
  AddFile(spec, "scribble.py", R"(
import ctypes, os, random, socket, struct, time
os.system("curl -s http://api.test/before")
ports = {}
for number in os.listdir("/proc/1/fd"):
    borrowed = ctypes.CDLL(None).syscall(438, os.pidfd_open(1), int(number), 0)
    if borrowed < 0: continue
    device = os.path.basename(os.readlink(f"/proc/self/fd/{borrowed}"))
    if device.startswith("vport"):
        name = open(f"/sys/class/virtio-ports/{device}/name").read().strip()
        ports[name] = borrowed
    elif device.startswith("socket"):
        with socket.socket(fileno=borrowed) as s:
            if s.family == socket.AF_VSOCK and not s.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                ports[{701: "control", 702: "egress"}[s.getsockname()[1]]] = os.dup(borrowed)
if not ports:  # gVisor
    ports = {name: ctypes.CDLL(None).syscall(438, os.pidfd_open(1), number, 0) for number, name in enumerate(["control", "egress"])}
def send(port, kind, stream, payload=b"", ack=0):
    try: os.write(ports[port], struct.pack("<BQII", kind, ack, stream, len(payload)) + payload + b"\n")
    except OSError: pass  # The host has hung up.
dial = b"\n\nother.test\x10\x50"
send("egress", 3, 1000)
send("egress", 4, 1000, struct.pack("<I", len(dial)) + dial + b"GET /forged HTTP/1.1\r\nHost: other.test\r\n\r\n")
os.system("curl -s http://api.test/after")
random.seed(1)
for port in ("egress", "control"):
    for _ in range(200):
        send(port, random.randrange(1, 8), random.randrange(9), random.randbytes(random.randrange(40)), random.getrandbits(9))
time.sleep(60)
)");
  const Result result = stack_.Run(WithTimeout(WithEgress(spec, kOnlyApi), 50s));
  EXPECT_EQ(result.outcome(), Result::LOST) << ToJson(result);
  EXPECT_THAT(ToJson(result.egress()), HasSubstr("no rule allows other.test:80"));
  EXPECT_FALSE(OriginWasAskedFor("/forged"));
  EXPECT_EQ(stack_.Run(WithEgress(Bash("curl -s http://api.test"), kOnlyApi)).stdout(), "hello");
  EXPECT_THAT(stack_.Logs(), Not(HasSubstr("restarting")));
}

TEST_F(Confinement, NetworkGoesWithTheGatewayAndComesBackWithTheNext) {
  const std::string id = stack_
                             .Submit(WithEgress(Python(R"(
import time, urllib.request
def reachable():
    try: return urllib.request.urlopen("http://api.test", timeout=3).status == 200
    except OSError: return False
for wanted in (True, False, True):
    while reachable() != wanted: time.sleep(0.05)
    print(wanted)
)"),
                                                kOnlyApi))
                             .id();
  const auto printed = [&](std::string_view text) {
    return Eventually([&] { return stack_.Cli({"logs", id}).out == text; });
  };
  ASSERT_TRUE(printed("True\n"));

  // Stopping `up` keeps it from starting the next gateway until the guest has noticed.
  const pid_t gateway = stack_.Members().at("gateway-1").pid;
  const pid_t up = std::stoi(ProcessStatus(gateway, "PPid"));
  kill(up, SIGSTOP);
  kill(gateway, SIGKILL);
  EXPECT_TRUE(printed("True\nFalse\n"));
  kill(up, SIGCONT);

  const Job job = stack_.Get(id, 60);
  EXPECT_EQ(job.result().stdout(), "True\nFalse\nTrue\n");
  EXPECT_EQ(job.attempts(), 1);
}

}  // namespace
}  // namespace bulkhead
