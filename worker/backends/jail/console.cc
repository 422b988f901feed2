#include "worker/backends/jail/console.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"

namespace bulkhead {

Console::Console(Fd pipe) : pipe_(std::move(pipe)) { tasks_.Spawn(Discard(Failure(Drain()))); }

std::string Console::LastWords() {
  Remember(pipe_.ReadNow().value_or(""));
  return std::string(Trim(last_words_));
}

Task<> Console::Drain() {
  for (std::string text; !(text = co_await pipe_.Read()).empty();) Remember(text);
}

void Console::Remember(std::string_view text) {
  last_words_ += text;
  KeepTail(last_words_, 2_KiB);
}

}  // namespace bulkhead
