// How the recorder and the reviver fail. Neither may allocate or throw.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace bulkhead::imprint {

[[noreturn]] inline void Refuse(const char* step, const char* why) {
  std::array<char, 512> line{};
  snprintf(line.data(), line.size(), "imprint: cannot %s: %s\n", step, why);
  _exit(write(STDERR_FILENO, line.data(), strlen(line.data())) < 0 ? 2 : 1);
}

inline void Require(bool done, const char* step) {
  if (!done) Refuse(step, strerrordesc_np(errno));
}

}  // namespace bulkhead::imprint
