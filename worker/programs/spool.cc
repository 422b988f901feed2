#include "worker/programs/spool.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/log.h"

namespace bulkhead {
namespace {

constexpr size_t kSpoolBuffer = 256_KiB;

}  // namespace

Spool::~Spool() {
  if (file_) unlink(path_.c_str());
}

Task<> Spool::Append(std::string_view bytes) {
  tail_ += bytes;
  if (tail_.size() < kSpoolBuffer) co_return;
  for (bool logged = false; const auto error = co_await Failure(Flush()); co_await Sleep(250ms)) {
    if (!std::exchange(logged, true))
      LogWarning("cannot spool a program's output, and will keep trying",
                 {{"error", error->what()}});
  }
}

Task<> Spool::Flush() {
  if (!file_) {
    path_ = folder_ / (std::string(kFilePrefix) + RandomHex(8));
    file_ = Share(OpenFile(path_, O_RDWR | O_CREAT | O_EXCL));
  }
  co_await Offload(
      [file = file_, offset = in_file_, bytes = tail_] { WriteAt(file->get(), offset, bytes); });
  in_file_ += tail_.size();
  tail_.clear();
}

Task<std::string> Spool::Read(uint64_t offset, size_t most) const {
  if (offset >= in_file_) co_return tail_.substr(std::min(offset, size()) - in_file_, most);
  const size_t length = std::min<uint64_t>(most, in_file_ - offset);
  std::string bytes = co_await Offload(
      [file = file_, offset, length] { return ReadAt(file->get(), offset, length); });
  if (bytes.size() < length) Fail(Code::kDataLoss, "a program's spooled output was cut short");
  co_return bytes;
}

}  // namespace bulkhead
