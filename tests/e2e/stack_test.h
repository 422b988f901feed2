// The fixture of end-to-end tests: a stack of their own, whose log is shown if they fail.
#pragma once

#include "base/clients/nats.h"
#include "base/text/text.h"
#include "tests/support/async.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

class StackTest : public testing::Test {
 protected:
  explicit StackTest(StackSetup setup = {}) : stack_(std::move(setup)) {}

  void TearDown() override {
    if (HasFailure()) std::fputs(stack_.Logs().c_str(), stderr);
  }

  [[nodiscard]] bool Reaches(const std::string& id, Job::State state) {
    return Eventually([&] { return stack_.Get(id).state() == state; });
  }

  // Returns the job's id once it has printed something.
  std::string StartAndAwaitOutput(const JobSpec& spec) {
    std::string id = stack_.Submit(spec).id();
    EXPECT_TRUE(Eventually([&] { return !stack_.Cli({"logs", id}).out.empty(); }));
    return id;
  }

  std::string NewKey(const std::string& tenant) {
    return std::string(Trim(stack_.Cli({"key", "create", "--tenant", tenant}).out));
  }

  RunningStack stack_;
};

// A client of the queue, with no more than NATS_URL allows.
class QueueClient {
 public:
  explicit QueueClient(const RunningStack& stack)
      : nats_(stack.variable("NATS_URL"), "_INBOX"),
        subscription_(nats_.Subscribe("bulkhead.results.>", [this](NatsMessage message) {
          results_[message.subject].push_back(std::move(message.data));
        })) {
    Await(nats_.WaitUntilConnected());
  }

  // Returns JetStream's acknowledgement.
  std::string Publish(const std::string& message, const std::string& tenant = "default") {
    return Await(nats_.Request({.subject = "bulkhead.jobs." + tenant, .data = message})).data;
  }

  std::string AwaitResult(const std::string& id, const std::string& tenant = "default",
                          size_t index = 0) {
    const auto& messages = results_[Format("bulkhead.results.{}.{}", tenant, id)];
    EXPECT_TRUE(Eventually([&] { return messages.size() > index; })) << id;
    return messages.at(index);
  }

  // Every message so far, by subject.
  const std::map<std::string, std::vector<std::string>>& results() const { return results_; }
  Nats& nats() { return nats_; }

 private:
  Nats nats_;
  std::map<std::string, std::vector<std::string>> results_;
  Nats::Subscription subscription_;
};

inline void AddFile(JobSpec& spec, const std::string& path, const std::string& contents) {
  File& file = *spec.add_files();
  file.set_path(path);
  file.set_base64(contents);
}

inline JobSpec WithTimeout(JobSpec spec, Duration timeout) {
  spec.set_timeout_ms(timeout / 1ms);
  return spec;
}

}  // namespace bulkhead
