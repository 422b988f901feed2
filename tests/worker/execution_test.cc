// The host's side of a run, against an agent that root has taken over.
#include "worker/programs/execution.h"

#include "base/io/socket.h"
#include "base/messages.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

using AgentScript = std::function<Task<>(MessageStream&)>;

// Its agent plays `script` on every stream that the host opens.
class ScriptedVm final : public Vm {
 public:
  explicit ScriptedVm(AgentScript script) : script_(std::move(script)) {}

  Task<Channels> Resume() override { co_return Channels::kKept; }
  Task<> Pause() override { co_return; }
  void Kill() override {}
  std::string LastWords() override { return ""; }
  Task<ExitStatus> Wait() override {
    co_await Forever();
    co_return {};
  }

  Fd Connect(Channel) override {
    auto [host, guest] = SocketPair();
    tasks_.Spawn(link_.Serve(channel_.emplace(std::move(guest))));
    tasks_.Spawn([this]() -> Task<> {
      for (;;) {
        MessageStream stream(co_await link_.Accept(), 1_MiB);
        co_await Failure(script_(stream));
      }
    });
    return std::move(host);
  }

 private:
  AgentScript script_;
  std::optional<FdStream> channel_;
  Link link_{Link::Side::kResponder, 8};
  TaskSet tasks_;
};

Result RunAgainst(AgentScript script, Duration timeout = 1min) {
  JobSpec spec;
  spec.add_command("true");
  spec.add_collect("*");
  spec.set_timeout_ms(timeout / 1ms);
  spec.set_max_output_bytes(1000);
  Machine machine(TemporaryFolder(), std::make_unique<ScriptedVm>(std::move(script)));
  Execution execution(spec);
  return Await(execution.Run(machine));
}

Task<> SendExit(MessageStream& host) {
  guest::Event event;
  event.mutable_process();
  co_await host.Send(event);
}

Task<> SendPiece(MessageStream& host, std::string path, std::string data) {
  guest::Event event;
  event.mutable_file()->set_path(path);
  event.mutable_file()->set_data(data);
  co_await host.Send(event);
}

TEST(HostileAgent, EndlessOutputIsCappedAndEndsAtTheDeadline) {
  const Result result = RunAgainst(
      [](MessageStream& host) -> Task<> {
        guest::Event event;
        event.set_stdout(std::string(4_KiB, 'x'));
        for (;;) co_await host.Send(event);
      },
      100ms);
  EXPECT_EQ(result.outcome(), Result::TIMED_OUT);
  EXPECT_EQ(result.stdout().size(), 1000);
  EXPECT_TRUE(result.truncated());
}

TEST(HostileAgent, NamesThatLeaveTheFolderAreDropped) {
  const Result result = RunAgainst([](MessageStream& host) -> Task<> {
    co_await SendExit(host);
    for (const char* path : {"", "../up", "/etc/passwd", "a/../../b", "fine", "dir/"})
      co_await SendPiece(host, path, "x");
    co_await SendPiece(host, "", "more of the last");
    co_await host.Send(guest::Event());
  });
  ASSERT_EQ(result.files_size(), 1);
  EXPECT_EQ(result.files(0).path(), "fine");
  EXPECT_EQ(result.files(0).base64(), "x");
  EXPECT_TRUE(result.truncated());
}

TEST(HostileAgent, AnEndlessFileIsLeftOut) {
  const Result result = RunAgainst([](MessageStream& host) -> Task<> {
    co_await SendExit(host);
    co_await SendPiece(host, "small", "x");
    for (co_await SendPiece(host, "endless", "");;)
      co_await SendPiece(host, "", std::string(512_KiB, 'x'));
  });
  EXPECT_EQ(result.files_size(), 1);
  EXPECT_TRUE(result.truncated());
}

TEST(HostileAgent, AnOversizedOrMalformedMessageLosesTheJob) {
  for (const std::string& wire :
       {std::string("\xff\xff\xff\xff"), std::string("\1\0\0\0\xff", 5)}) {
    const Result result =
        RunAgainst([&](MessageStream& host) -> Task<> { co_await host.stream().Write(wire); });
    EXPECT_EQ(result.outcome(), Result::LOST);
    EXPECT_THAT(result.error(), HasSubstr("the peer sent a"));
  }
}

// Grades two cases, against an agent that answers each with `claim`, after `delay`.
Result GradeAgainst(const std::string& claim, Duration delay, std::string& heard) {
  auto spec = FromJson<JobSpec>(R"({"command": ["true"], "timeoutMs": 60000, "maxOutputBytes": 1000,
      "cases": [{"stdin": "first input", "expectedStdout": "the answer"},
                {"stdin": "later input", "expectedStdout": "another answer"}],
      "stopAtFirstFailure": true})");
  if (delay > 0s) spec.set_timeout_ms(delay / 4ms);
  Machine machine(TemporaryFolder(),
                  std::make_unique<ScriptedVm>([&](MessageStream& host) -> Task<> {
                    while (heard.find("input") == heard.npos)
                      heard += co_await host.stream().Read();
                    co_await Sleep(delay);
                    guest::Event event;
                    event.set_stdout(claim);
                    co_await host.Send(event);
                    event.mutable_process();
                    co_await host.Send(event);
                  }));
  Execution execution(spec);
  return Await(execution.Run(machine));
}

TEST(HostileAgent, IsToldOnlyTheInputOfTheCaseThatRuns) {
  std::string heard;
  const Result result = GradeAgainst(R"({"verdict": "ACCEPTED"})", 0s, heard);
  EXPECT_EQ(result.verdict(), CaseResult::WRONG_ANSWER);
  EXPECT_THAT(heard,
              AllOf(HasSubstr("first input"), Not(HasSubstr("later")), Not(HasSubstr("answer"))));
}

TEST(HostileAgent, CannotHaveALateAnswerAccepted) {
  std::string heard;
  EXPECT_EQ(GradeAgainst("the answer", 0s, heard).cases(0).verdict(), CaseResult::ACCEPTED);
  EXPECT_EQ(GradeAgainst("the answer", 400ms, heard).cases(0).verdict(), CaseResult::TIME_LIMIT);
}

}  // namespace
}  // namespace bulkhead
