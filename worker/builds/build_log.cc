#include "worker/builds/build_log.h"

#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

constexpr size_t kMostLoggedBytes = 4_MiB;
constexpr size_t kTailBytes = 2_KiB;
constexpr size_t kNewsBytes = 16_KiB;

}  // namespace

Task<> BuildLog::BeginStep(uint32_t step, uint32_t steps, const std::string& instruction,
                           bool cached) {
  tail_.clear();
  BuildNews& news = Add(instruction.substr(0, kNewsBytes));
  news.set_step(step);
  news.set_steps(steps);
  news.set_cached(cached);
  co_await Failure(builds_.Update(key_, [&](BuildRecord& record) {
    record.mutable_build()->set_step(step);
    record.mutable_build()->set_steps(steps);
  }));
}

void BuildLog::Say(std::string_view line) { Add(Format("{}\n", line.substr(0, kNewsBytes))); }

void BuildLog::Output(std::string_view bytes) {
  tail_ += bytes;
  KeepTail(tail_, kTailBytes);
  for (; !bytes.empty() && output_bytes_ < kMostLoggedBytes;
       bytes.remove_prefix(std::min(bytes.size(), kNewsBytes))) {
    const std::string piece = partial_character_ + std::string(bytes.substr(0, kNewsBytes));
    const std::string_view whole = WholeCharacters(piece);
    partial_character_ = piece.substr(whole.size());
    output_bytes_ += Add(whole).ByteSizeLong();
    if (output_bytes_ >= kMostLoggedBytes)
      Say("\n[The log is full. A step that fails still shows its last lines.]");
  }
}

std::string BuildLog::Tail() const {
  const bool cut = tail_.size() == kTailBytes && tail_.find('\n') != std::string::npos;
  return ToValidUtf8(Trim(cut ? Cut(tail_, '\n').second : tail_));
}

BuildNews& BuildLog::Add(std::string_view text) {
  BuildNews& news = unsent_.emplace_back();
  *news.mutable_at() = ToTimestamp(WallNow());
  news.set_text(ToValidUtf8(text));
  return news;
}

Task<> BuildLog::Flush() {
  const auto turn = co_await flushing_.Acquire();
  while (!unsent_.empty()) {
    BuildNewsBatch batch;
    for (size_t size = 0; size < 256_KiB && std::cmp_less(batch.news_size(), unsent_.size());) {
      const BuildNews& next = unsent_[batch.news_size()];
      size += (*batch.add_news() = next).ByteSizeLong();
    }
    co_await builds_.AppendLog(key_, batch);
    unsent_.erase(unsent_.begin(), unsent_.begin() + batch.news_size());
  }
}

Task<> BuildLog::KeepFlushing() {
  for (;; co_await Sleep(100ms)) co_await Failure(Flush());
}

}  // namespace bulkhead
