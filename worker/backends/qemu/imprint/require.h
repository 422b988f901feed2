// How the recorder and the reviver fail. Neither may allocate or throw.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace bulkhead::imprint {

// If set, it is called in place of ending the process, and does not return.
inline void (*give_up)() = nullptr;

[[noreturn]] inline void Refuse(const char* step, const char* why) {
  std::array<char, 512> line{};
  snprintf(line.data(), line.size(), "imprint: cannot %s: %s\n", step, why);
  const bool said = write(STDERR_FILENO, line.data(), strlen(line.data())) >= 0;
  if (give_up) give_up();
  _exit(said ? 1 : 2);
}

inline void Require(bool done, const char* step) {
  if (!done) Refuse(step, strerrordesc_np(errno));
}

}  // namespace bulkhead::imprint
