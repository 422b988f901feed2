// What the fuzz targets share.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/async/signal.h"
#include "base/io/stream.h"

namespace bulkhead {

// Each target defines this. `piece` is how many bytes of `input` to deliver at a time.
void Fuzz(std::string_view input, size_t piece);

inline void Insist(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", claim);
  std::abort();
}

// Gives its bytes a piece at a time, and keeps what is written.
class ScriptedStream : public Stream {
 public:
  ScriptedStream(std::string_view script, size_t piece) : script_(script), piece_(piece) {}

  Task<std::string> Read() override {
    for (int turn = 0; turn < 8; ++turn) co_await Yield();  // So that the last piece is acted on.
    const std::string_view next = script_.substr(0, piece_);
    script_.remove_prefix(next.size());
    co_return std::string(next);
  }
  Task<> Write(std::string_view bytes) override {
    written += bytes;
    co_return;
  }
  void CloseWrite() override {}

  std::string written;

 private:
  std::string_view script_;
  size_t piece_;
};

}  // namespace bulkhead

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) bulkhead::Fuzz({reinterpret_cast<const char*>(data), size - 1}, data[size - 1] + 1);
  return 0;
}
