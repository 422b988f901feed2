// The gateway of a real stack, with no VM, beside nginx. Both terminate TLS, verify the origin's,
// and log each request. The proxy has one core; the client and the origin share another.
#include <fcntl.h>
#include <malloc.h>
#include <openssl/ssl.h>
#include <sched.h>

#include <cstdio>

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/link/link.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/http_load.h"
#include "bench/scoreboard.h"
#include "gateway/tls/authority.h"
#include "model/egress/dial.h"
#include "tests/support/running_stack.h"
#include "worker/machines/gateway_attachment.h"

namespace bulkhead {
namespace {

constexpr double kFlatMemoryMib = 16;
constexpr uint64_t kLargeBody = 1024_MiB;
constexpr int kProxyRounds = 7;

std::vector<int> UsableCores() {
  cpu_set_t usable;
  sched_getaffinity(0, sizeof usable, &usable);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &usable)) cores.push_back(core);
  }
  return cores;
}

void Pin(pid_t pid, const std::vector<int>& cores) {
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  for (const auto& thread : std::filesystem::directory_iterator(Format("/proc/{}/task", pid))) {
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof set, &set);
  }
}

double CpuSeconds(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  clock_getcpuclockid(pid, &clock);
  clock_gettime(clock, &used);
  return Seconds(used.tv_sec * 1s + used.tv_nsec * 1ns);
}

// One process, serving `location` over TLS.
class Nginx {
 public:
  Nginx(const Path& folder, const std::string& name, std::string_view location,
        std::string_view more = {})
      : endpoint(LocalEndpoint(Listen("127.0.0.1:0"))) {
    WriteFile(folder / (name + ".conf"), Format(R"(
        daemon off; master_process off; pid {0}.pid; error_log stderr; events {{}}
        http {{
          client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
          access_log off; keepalive_requests 100000000; open_file_cache max=10; {3}
          server {{
            listen {1} ssl; ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            location / {{ {2} }}
          }}
        }})",
                                                name, endpoint.ToString(), location, more));
    const std::optional<Path> program = FindProgram("nginx");
    if (!program) Fail(Code::kNotFound, "nginx is not installed");
    process.emplace(Command{.argv = {*program, "-p", folder, "-c", name + ".conf", "-e", "stderr"},
                            .fds = {{2, 2}}});
    Loop::Run(Retry([this] { return Connect(endpoint); }, 10s));
  }

  const Endpoint endpoint;
  std::optional<Process> process;
};

// Attaches to a gateway as a worker would, and then stands in for the VM.
class PretendGuest {
 public:
  explicit PretendGuest(const Path& gateway_socket) {
    egress::Attachment::Terms terms{.gateway_socket = gateway_socket,
                                    .open_channel = [this] { return OpenChannel(); },
                                    .lease_end = [] { return Now() + 1min; }};
    terms.attach = FromJson<gateway::Attach>(
        R"({"tenant": "default", "sandbox": "bench", "policy": {"allow": [{"host": "*.test"}]}})");
    Loop::Run(WithDeadline(10s, "attaching", attachment_.emplace(std::move(terms)).Ready()));
  }

  Task<std::unique_ptr<Stream>> Dial(std::string host, uint16_t port) {
    while (!link_.connected()) co_await Sleep(1ms);
    std::unique_ptr<Stream> stream = link_.Open();
    co_await stream->Write(egress::DialPreamble(host, port));
    co_return stream;
  }

 private:
  Fd OpenChannel() {
    auto [ours, theirs] = SocketPair();
    carrier_.Cancel();
    carrier_.Spawn(link_.Serve(channel_.emplace(std::move(ours))));
    return std::move(theirs);
  }

  Link link_{Link::Side::kResponder,
             0,
             {.own = Link::kLargestWindow, .peer = Link::kStreamWindow}};  // As the agent has it.
  std::optional<FdStream> channel_;
  TaskSet carrier_;
  std::optional<egress::Attachment> attachment_;
};

struct Contender {
  pid_t pid;
  HttpLoad load;
};

// Prints units of work a second, by the clock and by the proxy's own CPU time. The second is what a
// whole core would do: here the other core, with both client and origin, may be the limit.
bool Compare(std::string_view title, const Contender& gateway, const Contender& nginx,
             Target target, const std::function<double(const HttpLoad&)>& work) {
  struct Rates {
    Samples by_clock;
    Samples by_cpu;
  } ours, theirs;
  for (int round = 0; round < kProxyRounds; ++round) {
    for (auto [contender, rates] : {std::pair{&gateway, &ours}, {&nginx, &theirs}}) {
      const Stopwatch stopwatch;
      const double cpu_before = CpuSeconds(contender->pid);
      const double done = work(contender->load);
      rates->by_clock.Add(done / Seconds(stopwatch.Elapsed()));
      rates->by_cpu.Add(done / (CpuSeconds(contender->pid) - cpu_before));
    }
  }
  bool met = true;
  for (const auto& [per, rates] :
       {std::pair{"a second", &Rates::by_clock}, {"a CPU second", &Rates::by_cpu}}) {
    const double ratio = (ours.*rates).Median() / (theirs.*rates).Median();
    std::puts(Format("  {:<36} gateway {:7.0f}   nginx {:7.0f}", Format("{} {}", title, per),
                     (ours.*rates).Median(), (theirs.*rates).Median())
                  .c_str());
    met &= Score(Format("{} {} / nginx", title, per), ratio, target);
  }
  return met;
}

Task<> SwallowUpload(Fd listener) {
  FdStream incoming(std::move(listener));
  FdStream connection(co_await Accept(incoming));
  BufferedReader input(connection);
  HttpReader reader(input);
  co_await reader.ReadRequest();
  while (!reader.done()) co_await reader.ReadBody();
  co_await connection.Write("HTTP/1.1 204 No Content\r\n\r\n");
}

Task<> UploadLargeBody(PretendGuest& guest) {
  const std::unique_ptr<Stream> stream = co_await guest.Dial("sink.test", 80);
  co_await stream->Write(
      Format("PUT / HTTP/1.1\r\nHost: sink.test\r\nContent-Length: {}\r\n\r\n", kLargeBody));
  const std::string block = RandomBytes(1_MiB);
  for (uint64_t sent = 0; sent < kLargeBody; sent += block.size()) co_await stream->Write(block);
  if (!(co_await stream->Read()).starts_with("HTTP/1.1 204"))
    Fail(Code::kInternal, "the upload failed");
}

void PrepareSite(const Path& folder) {
  const gateway::Authority::Pem authority = gateway::Authority::Generate();
  const auto session =
      gateway::Authority(authority).Impersonate(*egress::Host::Parse("origin.test"));
  WriteFile(folder / "ca.pem", authority.certificate);
  WriteFile(folder / "cert.pem", ToPem(*SSL_get_certificate(session.get())));
  WriteFile(folder / "key.pem", ToPem(*SSL_get_privatekey(session.get())));
  WriteFile(folder / "small", RandomBytes(1_KiB));
  Checked(ftruncate(OpenFile(folder / "large", O_WRONLY | O_CREAT).get(), kLargeBody),
          "size a file");
}

}  // namespace

bool BenchGateway() {
  mallopt(M_MMAP_THRESHOLD, 2_MiB);  // As in the gateway, or the client would be the slowest part.
  mallopt(M_TRIM_THRESHOLD, 8_MiB);
  const TemporaryFolder folder;
  PrepareSite(folder.path());
  const Nginx origin(folder.path(), "origin", "root .; output_buffers 2 256k;");
  const Nginx proxy(
      folder.path(), "proxy", R"(
      proxy_pass https://origin; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_trusted_certificate ca.pem;
      proxy_ssl_name origin.test; proxy_max_temp_file_size 0; proxy_buffer_size 64k; proxy_buffers 4 64k;
      access_log access.log combined buffer=64k;)",
      Format("upstream origin {{ server {}; keepalive 64; keepalive_requests 100000000; }}",
             origin.endpoint.ToString()));
  Fd sink = Listen("127.0.0.1:0");
  const RunningStack stack(
      {.arguments = {"--pool", "0", "--upstream-ca", folder / "ca.pem", "--resolve",
                     "origin.test=" + origin.endpoint.ToString(), "--resolve",
                     "sink.test=" + LocalEndpoint(sink).ToString()},
       .config = "gateway.requests_per_second = 0"});
  PretendGuest guest(stack.data_folder() / "gateways/socket-1");

  const Contender gateway{stack.Members().at("gateway-1").pid,
                          {[&] { return guest.Dial("origin.test", 443); },
                           TlsClient(stack.data_folder() / "keys/ca.crt"), "origin.test"}};
  const auto connect_to_nginx = [&]() -> Task<std::unique_ptr<Stream>> {
    co_return std::make_unique<FdStream>(co_await Connect(proxy.endpoint));
  };
  const Contender nginx{proxy.process->pid(),
                        {connect_to_nginx, TlsClient(folder / "ca.pem"), "origin.test"}};

  const std::vector<int> cores = UsableCores();
  const Defer unpin([&] { Pin(getpid(), cores); });
  for (const auto& [name, member] : stack.Members()) Pin(member.pid, {cores.back()});
  for (const pid_t pid : {gateway.pid, nginx.pid}) Pin(pid, {cores.front()});
  for (const pid_t pid : {getpid(), origin.process->pid()}) Pin(pid, {cores.back()});

  std::puts(Format("The gateway beside nginx, one core each, median of {} rounds:", kProxyRounds)
                .c_str());
  const auto mebibytes = [&](std::string_view field) {
    return std::stod(ProcessStatus(gateway.pid, field)) / 1024;
  };
  Loop::Run(gateway.load.Download("/small"));
  Loop::Run(nginx.load.Download("/large"));  // So that the origin has it in memory.
  const double memory_before = mebibytes("VmRSS");
  Loop::Run(All(SwallowUpload(std::move(sink)), UploadLargeBody(guest)));
  bool met = Compare("MiB of a 1 GiB body", gateway, nginx, AtLeast(0.9), [](const HttpLoad& load) {
    return static_cast<double>(Loop::Run(load.Download("/large"))) / 1_MiB;
  });
  const double memory_peak = mebibytes("VmHWM");
  met &= Compare("requests for 1 KiB", gateway, nginx, AtLeast(1), [](const HttpLoad& load) {
    return static_cast<double>(Loop::Run(load.Repeat("/small", /*connections=*/32, 2s)));
  });
  met &= Compare("new connections", gateway, nginx, AtLeast(0.7), [](const HttpLoad& load) {
    return static_cast<double>(Loop::Run(load.Reconnect("/small", /*clients=*/8, 1s)));
  });
  std::puts(
      Format(
          "  The gateway held {:.1f} MiB before 1 GiB went each way, and {:.1f} MiB at its peak.",
          memory_before, memory_peak)
          .c_str());
  return Score("MiB that the gateway grew by", memory_peak - memory_before,
               AtMost(kFlatMemoryMib)) &&
         met;
}

}  // namespace bulkhead
