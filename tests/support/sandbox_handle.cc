#include "tests/support/sandbox_handle.h"

#include <google/protobuf/util/json_util.h>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// So that the release, which benchmarks compare with, understands it too.
std::string WhatIsSet(const Message& message) {
  std::string json;
  std::ignore = google::protobuf::util::MessageToJsonString(message, &json);
  return json;
}

}  // namespace

SandboxHandle SandboxHandle::Create(RunningStack& stack, std::string_view spec_json) {
  auto spec = FromJson<SandboxSpec>(spec_json);
  spec.set_snapshot_interval_ms(spec.snapshot_interval_ms());
  const auto reply = stack.Http("POST", "/v1/sandboxes", WhatIsSet(spec));
  if (reply.head.status != 200) Fail(Code::kInternal, "HTTP {}: {}", reply.head.status, reply.body);
  return {stack, FromJson<Sandbox>(reply.body).id()};
}

std::string SandboxHandle::Fetch(const std::string& method, std::string_view rest,
                                 const std::string& body) const {
  auto reply = stack_->Http(method, path(rest), body);
  if (reply.head.status != 200)
    Fail(Code::kInternal, "{} {}: HTTP {}: {}", method, rest, reply.head.status, reply.body);
  return std::move(reply.body);
}

Sandbox SandboxHandle::RollBack(const std::string& snapshot_id) const {
  RollbackRequest request;
  request.set_snapshot_id(snapshot_id);
  return Call<Sandbox>("POST", "/rollback", WhatIsSet(request));
}

std::vector<SandboxHandle> SandboxHandle::Fork(int count) const {
  std::vector<SandboxHandle> forks;
  ForkRequest request;
  request.set_count(count);
  const auto list = Call<SandboxList>("POST", "/fork", WhatIsSet(request));
  for (const Sandbox& fork : list.sandboxes()) forks.emplace_back(*stack_, fork.id());
  return forks;
}

Result SandboxHandle::Exec(const JobSpec& spec) const {
  return Call<Result>("POST", "/exec", WhatIsSet(spec));
}

std::string SandboxHandle::Sh(const std::string& command) const {
  JobSpec spec;
  for (const std::string& word : {std::string("sh"), std::string("-c"), command})
    spec.add_command(word);
  spec.set_timeout_ms(240'000);
  const Result result = Exec(spec);
  if (result.exit_code() != 0) Fail(Code::kInternal, "{}: {}", command, ToJson(result));
  return result.stdout();
}

std::string SandboxHandle::Spawn(const std::string& command) const {
  ProcessSpec spec;
  for (const std::string& word : {std::string("sh"), std::string("-c"), command})
    spec.add_command(word);
  return "/processes/" + Call<ProcessInfo>("POST", "/processes", WhatIsSet(spec)).id();
}

void SandboxHandle::Hold(int mib) const {
  // An emulator makes random bytes slowly. One random page, numbered throughout, compresses and
  // deduplicates no better here, since pages are stored one by one.
  const std::string script = Format(R"(
import os, time
def fill(count):
    data = bytearray(os.urandom(4096)) * count
    for page in range(count): data[page * 4096:page * 4096 + 4] = page.to_bytes(4, 'little')
    return data
with open('held', 'wb') as file:
    for _ in range({0}): file.write(fill(256))
memory = fill({0} * 256)
os.sync()
open('holding', 'w').close()
time.sleep(1e6))",
                                    mib);
  Spawn("exec python3 -c " + ShellQuote(script));
  Sh("until [ -e holding ]; do sleep 0.5; done");
}

}  // namespace bulkhead
