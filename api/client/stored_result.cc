#include "api/client/stored_result.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestBlobBlock = 4_MiB;

}  // namespace

Task<> BlobReader::Open() {
  co_await memory_.Grow(block_bytes_ + kTranscoderMemory);
  first_ = co_await ReadBlock();
}

Task<std::string> BlobReader::Read() {
  if (first_) co_return *std::exchange(first_, {});
  if (block_bytes_ < kLargestBlobBlock && memory_.TryGrow(2 * block_bytes_ + kTranscoderMemory))
    block_bytes_ *= 2;
  co_return co_await ReadBlock();
}

Task<std::string> BlobReader::ReadBlock() {
  const size_t wanted = std::min<uint64_t>(left_.length, block_bytes_);
  if (wanted == 0) co_return std::string();
  std::string block = co_await blobs_.GetRange(key_, left_.offset, wanted);
  left_ = {left_.offset + block.size(), block.size() < wanted ? 0 : left_.length - wanted};
  co_return block;
}

// Fields are in the order of their numbers, so the exact bytes follow the text, and the files both.
Task<OutputExtents> FindOutput(BlobStore& blobs, const std::string& key) {
  constexpr size_t kLongestFieldHead = 16;
  OutputExtents found;
  for (uint64_t offset = 0;;) {
    const std::string head = co_await blobs.GetRange(key, offset, kLongestFieldHead);
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(head.data()),
                                                 static_cast<int>(head.size()));
    const int number =
        google::protobuf::internal::WireFormatLite::GetTagFieldNumber(input.ReadTag());
    if (head.empty() || number > Result::kStderrBase64FieldNumber) co_return found;
    uint64_t length = 0;
    if (number < Result::kStdoutFieldNumber || !input.ReadVarint64(&length) || length > INT32_MAX)
      Fail(Code::kDataLoss, "a result is damaged");
    const bool is_out =
        number == Result::kStdoutFieldNumber || number == Result::kStdoutBase64FieldNumber;
    offset += input.CurrentPosition();
    (is_out ? found.out : found.err) = {offset, length};
    offset += length;
  }
}

Task<> WriteJobJson(Job job, BlobReader& blob, const ByteSink& sink) {
  const std::unique_ptr<Result> rest(job.release_result());
  rest->set_output_omitted(false);
  std::string opening = ToJson(job);
  opening.back() = ',';  // The object goes on.
  co_await sink(opening + R"("result":)");
  co_await TranscodeToJson(*rest, [&] { return blob.Read(); }, sink);
  co_await sink("}");
}

}  // namespace bulkhead
