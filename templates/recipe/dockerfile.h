// Reads a Dockerfile.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "schemas/template_store.pb.h"

namespace bulkhead::recipe {

// Throws kInvalidArgument, with the numbers of the lines that it cannot take.
std::vector<Instruction> ParseDockerfile(std::string_view text);

// Where `RUN` finds a here-document that begins with "#!".
constexpr const char* kScriptPlace = "/dev/pipes/script";

// The value of its last such flag, not yet expanded.
std::optional<std::string> FlagOf(const Instruction& instruction, std::string_view name);

// "line 3", or else the instruction itself: to begin an error's message.
std::string LocationOf(const Instruction& instruction);

// Calls `function`, and says where it failed if it does.
template <class Function>
auto At(const Instruction& instruction, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    Fail(error.code(), "{}: {}", LocationOf(instruction), error.what());
  }
}

}  // namespace bulkhead::recipe
