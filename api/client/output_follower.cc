#include "api/client/output_follower.h"

#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestNews = 64_KiB;

}  // namespace

OutputPosition OutputPosition::Parse(std::string_view text) {
  const auto parts = Split(text, '-');
  if (parts.size() == 3) {
    const auto attempt = ParseNumber<uint32_t>(parts[0]);
    const auto out = ParseNumber<uint64_t>(parts[1]);
    const auto err = ParseNumber<uint64_t>(parts[2]);
    if (attempt && out && err) return {*attempt, *out, *err};
  }
  Fail(Code::kInvalidArgument, "{} is not the id of an output event", Quote(text));
}

std::string OutputPosition::ToString() const { return Format("{}-{}-{}", attempt, out, err); }

Task<std::vector<OutputEvent>> OutputFollower::Next() {
  const Job& job = watch_->record().job();
  if (job.attempts() != position_.attempt) {
    const bool had_output = position_.out + position_.err > 0;
    position_ = {.attempt = job.attempts()};
    held_out_ = held_err_ = "";
    if (had_output) news_.push_back({OutputEvent::kRestart, {}, position_});
  }
  behind_ = false;
  if (job.state() == Job::FINISHED && watch_->record().result_blob().empty()) {
    ReadFromRecord();
  } else if (job.state() == Job::FINISHED) {
    co_await ReadFromBlob();
  } else if (job.state() == Job::RUNNING) {
    co_await ReadFromWorker();
  } else {
    co_await watch_->AwaitChange(kWorkerPollTime);
  }
  co_return std::exchange(news_, {});
}

Task<> OutputFollower::ReadFromWorker() {
  WorkerRequest request = RequestAbout(key_);
  WorkerRequest::ReadOutput& from = *request.mutable_read_output();
  from.set_attempt(position_.attempt);
  from.set_stdout_offset(position_.out + held_out_.size());
  from.set_stderr_offset(position_.err + held_err_.size());

  std::optional<WorkerReply> reply;
  co_await Failure(StoreResult(links_.Poll(watch_->record().worker(), request), reply));
  if (reply && reply->running()) {
    behind_ = std::max(reply->stdout().size(), reply->stderr().size()) > 60_KiB;
    Add(OutputEvent::kStdout, held_out_ + reply->stdout(), /*last=*/false);
    Add(OutputEvent::kStderr, held_err_ + reply->stderr(), /*last=*/false);
  } else if (watch_->record().job().state() == Job::RUNNING) {
    co_await watch_->AwaitChange(250ms);
  }
}

void OutputFollower::ReadFromRecord() {
  const Result& result = watch_->record().job().result();
  const auto rest = [](std::string_view all, uint64_t offset) {
    return all.substr(std::min<uint64_t>(offset, all.size()));
  };
  const auto& out = result.has_stdout_base64() ? result.stdout_base64() : result.stdout();
  const auto& err = result.has_stderr_base64() ? result.stderr_base64() : result.stderr();
  Add(OutputEvent::kStdout, rest(out, position_.out), /*last=*/true);
  Add(OutputEvent::kStderr, rest(err, position_.err), /*last=*/true);
  finished_ = WithoutOutput(watch_->record().job());
}

Task<> OutputFollower::ReadFromBlob() {
  const std::string key = watch_->record().result_blob();
  std::string& held = reading_err_ ? held_err_ : held_out_;
  if (!extents_) extents_ = co_await FindOutput(*store_.blobs, key);
  if (!blob_) {
    const Extent all = reading_err_ ? extents_->err : extents_->out;
    const uint64_t seen = std::min(reading_err_ ? position_.err : position_.out, all.length);
    held.clear();
    co_await blob_
        .emplace(*store_.blobs, key, Extent{all.offset + seen, all.length - seen}, memory_)
        .Open();
  }
  if (unread_.empty()) {
    std::string().swap(block_);
    unread_ = block_ = co_await blob_->Read();
  }
  const std::string_view part = unread_.substr(0, kLargestNews / 2);
  unread_.remove_prefix(part.size());
  Add(reading_err_ ? OutputEvent::kStderr : OutputEvent::kStdout, held + std::string(part),
      /*last=*/part.empty());
  behind_ = true;
  if (!part.empty()) co_return;
  blob_.reset();
  if (std::exchange(reading_err_, true)) finished_ = WithoutOutput(watch_->record().job());
}

void OutputFollower::Add(OutputEvent::Kind kind, std::string_view bytes, bool last) {
  const bool is_out = kind == OutputEvent::kStdout;
  for (;;) {
    const std::string_view piece = last && bytes.size() <= kLargestNews
                                       ? bytes
                                       : WholeCharacters(bytes.substr(0, kLargestNews));
    if (piece.empty()) break;
    (is_out ? position_.out : position_.err) += piece.size();
    news_.push_back({kind, std::string(piece), position_});
    bytes.remove_prefix(piece.size());
  }
  (is_out ? held_out_ : held_err_) = bytes;
}

}  // namespace bulkhead
