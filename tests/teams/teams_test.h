// A stack, and what its admin and a tenant's keys do on the command line.
#pragma once

#include "schemas/sandbox.pb.h"
#include "schemas/tenant.pb.h"
#include "tests/egress/egress_test.h"

namespace bulkhead {

class Teams : public EgressTest {
 protected:
  ApiKey Key(const std::string& tenant, const std::string& role) {
    return FromJson<ApiKey>(Ok(
        {"key", "create", "--tenant=" + tenant, "--role", role, "--name", role + "'s", "--json"}));
  }

  ProcessOutput As(const ApiKey& key, std::vector<std::string> arguments, std::string input = {}) {
    Command command = stack_.CliCommand(std::move(arguments));
    if (key.has_key()) command.environment["BULKHEAD_API_KEY"] = key.key();
    return Await(Capture(command, std::move(input)));
  }

  // What it printed, without the last line's end. Without a key it is the admin's.
  std::string Ok(std::vector<std::string> arguments, const ApiKey& key = {},
                 std::string input = {}) {
    const ProcessOutput output = As(key, arguments, std::move(input));
    EXPECT_TRUE(output.status.ok()) << Join(arguments, " ") << ": " << output.err;
    return std::string(Trim(output.out));
  }
};

}  // namespace bulkhead
