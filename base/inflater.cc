#include "base/inflater.h"

#include <zlib.h>

#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {

Inflater::Inflater() : stream_(std::make_unique<z_stream>()) {
  constexpr int kEitherHeader = 32;
  if (inflateInit2(stream_.get(), MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(stream_.get()); }

void Inflater::Feed(std::string bytes) {
  input_ = std::move(bytes);
  stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
  stream_->avail_in = input_.size();
}

std::string Inflater::Next() {
  std::string output(64_KiB, '\0');
  stream_->next_out = reinterpret_cast<Bytef*>(output.data());
  stream_->avail_out = output.size();
  while (stream_->avail_out > 0) {
    const int status = inflate(stream_.get(), Z_SYNC_FLUSH);
    if (status == Z_BUF_ERROR) break;
    at_boundary_ = status == Z_STREAM_END;
    if (at_boundary_) {
      inflateReset(stream_.get());  // Another member may follow.
    } else if (status != Z_OK) {
      Fail(Code::kInvalidArgument, "the compressed body is corrupt");
    }
  }
  output.resize(output.size() - stream_->avail_out);
  return output;
}

}  // namespace bulkhead
