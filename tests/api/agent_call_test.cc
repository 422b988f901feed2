// The api's side of a call to an agent that a guest has replaced.
#include "api/client/agent_call.h"

#include "base/io/fd_stream.h"
#include "base/io/socket.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

class HostileAgent : public testing::Test {
 protected:
  explicit HostileAgent(size_t budget = 8_MiB)
      : budget_(std::make_shared<MemoryBudget>(MemoryBudget::Limits{budget, 1s, 1s})) {
    auto [ours, theirs] = SocketPair();
    agent_.emplace(std::make_unique<FdStream>(std::move(theirs)), 1_MiB);
    auto stream =
        std::make_unique<MessageStream>(std::make_unique<FdStream>(std::move(ours)), 1_MiB);
    call_ = Await(AgentCall::Start({.stream = std::move(stream)}, {},
                                   {budget_, std::make_shared<MemoryHolder>()}));
  }

  static guest::Event Output(size_t bytes) {
    guest::Event event;
    event.set_stdout(std::string(bytes, 'x'));
    return event;
  }
  Task<> SendWithoutEnd() {
    for (const guest::Event event = Output(32_KiB);;) co_await agent_->Send(event);
  }

  std::shared_ptr<MemoryBudget> budget_;
  std::optional<MessageStream> agent_;
  std::optional<AgentCall> call_;
  TaskSet tasks_;
};

TEST_F(HostileAgent, PaysForALargeEventFromItsFirstBytesButNotForAUsualOne) {
  const guest::Event usual = Output(64_KiB);
  tasks_.Spawn(agent_->Send(usual));
  EXPECT_EQ(Await(call_->Next()).value().stdout().size(), 64_KiB);
  EXPECT_EQ(budget_->used(), 0);

  std::string length;
  AppendLittleEndian(length, uint32_t{1_MiB});
  Await(agent_->stream().Write(length));
  tasks_.Spawn(Discard(call_->Next()));
  EXPECT_TRUE(Eventually([&] { return budget_->used() > 1_MiB; }));
  tasks_.Cancel();
  call_.reset();
  EXPECT_EQ(budget_->used(), 0);
}

TEST_F(HostileAgent, CannotMakeAShortAnswerOutgrowTheBudget) {
  tasks_.Spawn(SendWithoutEnd());
  EXPECT_THAT(ErrorOf(call_->Finish()), StartsWith("TOO_LARGE"));
  EXPECT_EQ(budget_->used(), 0);
}

class HostileAgentOfAnIdleApi : public HostileAgent {
 protected:
  HostileAgentOfAnIdleApi() : HostileAgent(352_MiB) {}
};

TEST_F(HostileAgentOfAnIdleApi, CannotTakeMuchOfTheBudgetForAShortAnswer) {
  tasks_.Spawn(SendWithoutEnd());
  EXPECT_THAT(ErrorOf(call_->Finish()), HasSubstr("its answer has no end"));
}

}  // namespace
}  // namespace bulkhead
