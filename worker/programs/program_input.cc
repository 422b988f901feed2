#include "worker/programs/program_input.h"

#include "base/bytes.h"

namespace bulkhead {

Task<std::string> ProgramInput::Read() {
  while (spec_.stream_stdin() && offered_.empty() && !closed_) co_await changed_.Wait();
  std::string piece(spec_.stream_stdin() ? offered_.substr(0, 64_KiB)
                                         : given().substr(read_, 64_KiB));
  offered_.erase(0, piece.size());
  read_ += piece.size();
  changed_.Notify();
  co_return piece;
}

Task<> ProgramInput::Offer(uint64_t offset, std::string_view bytes, bool close) {
  const auto had = [this] { return read_ + offered_.size(); };
  if (progress().closed() || offset > had()) co_return;
  while (!offered_.empty() && !closed_ && offset + bytes.size() > had()) co_await changed_.Wait();
  if (closed_ || offset + bytes.size() < had()) co_return;
  offered_ += bytes.substr(had() - offset);
  closed_ = close;
  changed_.Notify();
}

JobInput ProgramInput::progress() const {
  JobInput progress;
  progress.set_stdin_bytes(static_cast<double>(read_ + offered_.size()));
  progress.set_closed(closed_ || !spec_.stream_stdin());
  return progress;
}

}  // namespace bulkhead
