// What the sandbox tests share.
#pragma once

#include <csignal>

#include "base/bytes.h"
#include "base/http/events.h"
#include "tests/e2e/stack_test.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {

class SandboxTest : public StackTest {
 protected:
  explicit SandboxTest(std::string config = {})
      : StackTest({.arguments = {"--pool", "0"}, .config = std::move(config)}) {}

  SandboxHandle Create(std::string_view spec = "{}") { return SandboxHandle::Create(stack_, spec); }

  void RestartWorker(int signal) {
    const pid_t pid = stack_.Members().at("worker-1").pid;
    ASSERT_EQ(kill(pid, signal), 0);
    ASSERT_TRUE(Eventually([&] { return stack_.Members().at("worker-1").pid != pid; }));
  }

  static std::string ReadUntil(Stream& stream, std::string_view end) {
    std::string seen;
    for (std::string more = " "; seen.find(end) == seen.npos && !more.empty();)
      seen += more = Await(stream.Read());
    return seen;
  }
};

// A connection to the api on which `request` has been written, with the key if it has a "{}".
inline std::unique_ptr<FdStream> Dial(const RunningStack& stack, const std::string& request) {
  auto connection = std::make_unique<FdStream>(
      Await(Connect(Url::Parse(stack.variable("BULKHEAD_URL"), "http", 80).endpoint)));
  Await(connection->Write(
      ReplaceAll(request, "{}", "Authorization: Bearer " + stack.variable("BULKHEAD_API_KEY"))));
  return connection;
}

inline bool Becomes(const SandboxHandle& sandbox, Sandbox::State state) {
  return Eventually([&] { return sandbox.Get().state() == state; });
}

// What a process has printed from `offset` on.
inline std::string OutputOf(const SandboxHandle& sandbox, const std::string& process,
                            size_t offset = 0) {
  ServerEventDecoder events;
  events.Feed(
      sandbox.Fetch("GET", Format("{}/output?follow=false&stdoutOffset={}", process, offset)));
  std::string output;
  while (const auto event = events.Next()) {
    if (event->type == "stdout") output += FromJson<OutputChunk>(event->data).text();
  }
  return output;
}

}  // namespace bulkhead
