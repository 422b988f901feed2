// The api's peak memory, under requests and replies that are far too many for it to hold.
#include <sys/resource.h>
#include <sys/socket.h>

#include <list>

#include "base/bytes.h"
#include "base/http/events.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {
namespace {

constexpr size_t kPromisedMib = 512;

class ApiMemory : public StackTest {
 protected:
  ApiMemory() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  // Since the last call.
  size_t PeakMib(std::string_view during) const {
    const size_t mib = std::stoul(ProcessStatus(api_, "VmHWM")) / 1024;
    std::puts(Format("{}: {} MiB", during, mib).c_str());
    WriteFile(Format("/proc/{}/clear_refs", api_), "5");
    return mib;
  }

  std::string Head(std::string_view request, size_t body_bytes = 0,
                   std::string_view more = {}) const {
    return Format("{} HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n{}\r\n",
                  request, stack_.variable("BULKHEAD_API_KEY"), body_bytes, more);
  }

  // All at once. Returns each one's status and body.
  std::vector<std::string> Post(const std::string& path, std::string_view body, size_t count,
                                std::string_view headers = {}) const {
    std::vector<std::string> replies;
    const auto post = [&]() -> Task<> {
      FdStream client(co_await Connect(address_));
      co_await client.Write(Head("POST " + path, body.size(), headers));
      co_await Failure(client.Write(body));
      BufferedReader input(client);
      HttpReader reader(input);
      const int status = (co_await reader.ReadResponse()).status;
      const std::string text = co_await reader.ReadWholeBody(1_MiB);
      replies.push_back(Format("{} {}", status, text));
    };
    std::vector<Task<>> posts;
    std::generate_n(std::back_inserter(posts), count, std::ref(post));
    Await(All(std::move(posts)));
    return replies;
  }

  // Clients that ask, and then read nothing.
  std::list<FdStream> Stall(const std::string& request, size_t count) const {
    std::list<FdStream> clients;
    for (size_t i = 0; i < count; ++i) {
      FdStream& client = clients.emplace_back(Await(Connect(address_)));
      const int buffer = 4_KiB;
      setsockopt(client.fd(), SOL_SOCKET, SO_RCVBUF, &buffer, sizeof(buffer));
      Await(client.Write(request));
    }
    return clients;
  }

  // Until each has the start of its reply, or was dropped.
  [[nodiscard]] static bool AllAreAnswered(const std::list<FdStream>& clients) {
    const auto is_answered = [](const FdStream& client) {
      char byte = 0;
      return recv(client.fd(), &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
    };
    return Eventually([&] { return std::ranges::all_of(clients, is_answered); }, 120s);
  }

  static JobSpec Printing(size_t bytes) {
    JobSpec spec = WithTimeout(Python(Format("import os; os.write(1, b'x' * {})", bytes)), 5min);
    spec.set_max_output_bytes(64_MiB);
    return spec;
  }

  const pid_t api_ = stack_.Members().at("api").pid;
  const Endpoint address_ = Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint;
};

std::string Filled(std::string_view start, std::string_view unit, std::string_view end,
                   size_t size) {
  std::string units(unit);
  const size_t room = (size - start.size() - end.size()) / unit.size() * unit.size();
  while (units.size() < room) units += units;
  units.resize(room);
  return std::string(start).append(units).append(end);
}

std::string EmptyRules(size_t size) {
  return Filled(R"({"command":["true"],"egress":{"allow":[)", "{},", "{}]}}", size);
}

auto EachIs(std::string_view status, std::string_view cause) {
  return testing::Each(AllOf(StartsWith(std::string(status)), HasSubstr(std::string(cause))));
}

TEST_F(ApiMemory, StaysWithinItsBoundUnderLargeBodies) {
  const size_t idle = PeakMib("idle");
  EXPECT_THAT(Post("/v1/jobs", EmptyRules(8_MiB), 1), EachIs("400", "more than 120000 values"));
  ASSERT_LT(PeakMib("8 MiB of empty rules"), idle + 5 * 8);

  EXPECT_THAT(Post("/v1/jobs", EmptyRules(80_MiB), 10), EachIs("413", "64 MiB"));
  EXPECT_LT(PeakMib("10 bodies of 80 MiB"), kPromisedMib);

  const std::string rules = EmptyRules(64_MiB);
  EXPECT_THAT(Post("/v1/jobs", rules, 10), EachIs("400", "more than 120000 values"));
  EXPECT_THAT(Post("/v2/sandboxes", rules, 1), EachIs("400", "more than 120000 values"));
  EXPECT_THAT(Post("/mcp", Filled("[", "{},", "{}]", 16_MiB), 2), EachIs("400", "too many values"));
  const std::string empty_files = Filled("", std::string_view("\x52\0", 2), "", 64_MiB);
  EXPECT_THAT(Post("/v1/jobs", empty_files, 1, "Content-Type: application/x-protobuf\r\n"),
              EachIs("400", "more than 120000 values"));
  EXPECT_LT(PeakMib("10 bodies of empty rules at the limit"), kPromisedMib);

  const std::string job =
      Filled(R"({"command":["true"],"snapshotId":"none","stdin":"\n)", "x", R"("})", 64_MiB);
  EXPECT_THAT(Post("/v1/jobs", job, 2), EachIs("20", R"("id")"));
  EXPECT_LT(PeakMib("2 jobs at the limit"), kPromisedMib);
}

TEST_F(ApiMemory, StaysWithinItsBoundUnderClientsThatDoNotRead) {
  const std::string key = NewKey("neighbour");
  const std::string theirs = stack_.Submit(Printing(4'000'000), key).id();
  const std::string small = stack_.Submit(Printing(4'000'000)).id();
  const std::string large = stack_.Submit(Printing(40'000'000)).id();
  const SandboxHandle sandbox = SandboxHandle::Create(stack_);
  sandbox.Sh("truncate -s 40M zeros");
  ASSERT_EQ(stack_.Get(theirs, 300, key).state(), Job::FINISHED);
  ASSERT_EQ(stack_.Get(small, 300).state(), Job::FINISHED);
  PeakMib("before");

  EXPECT_TRUE(AllAreAnswered(Stall(Head("GET /v1/jobs/" + small), 300)));
  ASSERT_LT(PeakMib("300 clients of 4 MB"), kPromisedMib);

  // NOLINTNEXTLINE(bugprone-string-constructor): it is meant to be large.
  ASSERT_TRUE(stack_.Get(large, 300).result().stdout() == std::string(40'000'000, 'x'));
  {
    const auto clients = Stall(Head("GET /v1/jobs/" + large), 3000);
    EXPECT_EQ(stack_.Get(theirs, 0, key).result().stdout().size(), 4'000'000);
    EXPECT_TRUE(AllAreAnswered(clients));
  }
  EXPECT_LT(PeakMib("3,000 clients of 40 MB"), kPromisedMib);

  EXPECT_TRUE(AllAreAnswered(Stall(Head("GET /v1/jobs/" + large + "/logs"), 300)));
  EXPECT_LT(PeakMib("300 clients of its logs"), kPromisedMib);

  // As JSON, each of these bytes takes six.
  JobSpec zeros = WithTimeout(Bash("cat zeros"), 5min);
  zeros.set_max_output_bytes(64_MiB);
  const std::string exec = ToJson(zeros);
  EXPECT_TRUE(AllAreAnswered(Stall(Head("POST " + sandbox.path("/exec"), exec.size()) + exec, 1)));
  EXPECT_LT(PeakMib("an exec of 240 MiB"), kPromisedMib);
}

TEST_F(ApiMemory, LargeOutputArrivesWholeAsAResultAsLogsAndFromAnExec) {
  JobSpec spec = Python(R"(
import os
os.write(1, '€'.encode() * 100_000)
os.write(2, b'\xff\0' * 100_000)
open('a', 'wb').write(bytes(range(256)) * 1000)
open('b', 'w').write('small'))");
  spec.add_collect("[ab]");
  const std::string out = Filled("", "€", "", 300'000);
  const std::string err = Filled("", std::string_view("\xff\0", 2), "", 200'000);
  const std::string id = stack_.Submit(spec).id();
  for (const Result& result :
       {stack_.Get(id, 60).result(), SandboxHandle::Create(stack_).Exec(spec)}) {
    EXPECT_TRUE(result.stdout() == out && result.stderr_base64() == err);
    ASSERT_EQ(result.files_size(), 2);
    EXPECT_EQ(result.files(0).base64().size(), 256'000);
    EXPECT_EQ(result.files(1).base64(), "small");
    EXPECT_FALSE(result.output_omitted());
    EXPECT_GT(result.timings().total_ms(), 0);
  }

  RequestHead request{"GET", "/v1/jobs/" + id + "/logs?follow=false"};
  request.headers.Add("Authorization", "Bearer " + stack_.variable("BULKHEAD_API_KEY"));
  request.headers.Add("Last-Event-ID", "1-3-2");
  HttpClient client(address_);
  ServerEventDecoder events;
  events.Feed(Await(client.Fetch(request)).body);
  std::map<std::string, std::string> streams;
  std::optional<ServerEvent> event;
  while ((event = events.Next()) && event->type != "result") {
    const auto chunk = FromJson<OutputChunk>(event->data);
    streams[event->type] += chunk.has_base64() ? chunk.base64() : chunk.text();
  }
  EXPECT_TRUE(event && streams["stdout"] == out.substr(3) && streams["stderr"] == err.substr(2));
}

}  // namespace
}  // namespace bulkhead
