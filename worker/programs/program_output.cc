#include "worker/programs/program_output.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/io/relative_path.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

constexpr size_t kMostCollectedBytes = 64_MiB;
constexpr size_t kMostPathBytes = 4_MiB;  // They are held in memory.
constexpr size_t kSectionPiece = 256_KiB;

std::string FieldHead(int number, uint64_t length) {
  using Wire = google::protobuf::internal::WireFormatLite;
  using Output = google::protobuf::io::CodedOutputStream;
  std::array<uint8_t, 16> head{};
  uint8_t* end = Wire::WriteTagToArray(number, Wire::WIRETYPE_LENGTH_DELIMITED, head.data());
  return {head.data(), Output::WriteVarint64ToArray(length, end)};
}

// The next bytes of `left`, which shrinks. They end inside a character only at its end.
Task<std::string> TakeCharacters(const Spool& spool, Extent& left) {
  std::string bytes;
  for (const size_t wanted = std::min<uint64_t>(left.length, kSectionPiece); bytes.size() < wanted;)
    bytes += co_await spool.Read(left.offset + bytes.size(), wanted - bytes.size());
  if (bytes.size() < left.length) bytes.resize(WholeCharacters(bytes).size());
  left = {left.offset + bytes.size(), left.length - bytes.size()};
  co_return bytes;
}

Task<std::string> AsText(std::string bytes) {
  const size_t size = bytes.size();
  return OffloadIfLarge(size, [bytes = std::move(bytes)] { return ToValidUtf8(bytes); });
}

// How a stream appears in a Result.
struct ShownOutput {
  const Spool* spool;
  uint64_t bytes = 0;
  uint64_t text_bytes = 0;
  bool is_utf8 = true;
};

// Text that was `cut` inside a character is still text, without that character.
Task<ShownOutput> Show(const Spool& spool, bool cut) {
  ShownOutput shown{&spool};
  for (Extent left{0, spool.size()}; left.length > 0;) {
    std::string piece = co_await TakeCharacters(spool, left);
    if (cut && left.length == 0 && shown.is_utf8 && IsUtf8(WholeCharacters(piece)))
      piece.resize(WholeCharacters(piece).size());
    const std::string text = co_await AsText(piece);
    shown.is_utf8 = shown.is_utf8 && text == piece;
    shown.bytes += piece.size();
    shown.text_bytes += text.size();
  }
  co_return shown;
}

// A field's head, and where its value is.
struct Section {
  std::string head;
  const Spool* spool;
  Extent value;
  bool as_text = false;
};

ByteSource ReadSections(std::shared_ptr<const std::vector<Section>> sections) {
  return [sections, next = size_t{0}, left = Extent{}]() mutable -> Task<std::string> {
    std::string bytes;
    while (bytes.size() < kSectionPiece / 2 && (left.length > 0 || next < sections->size())) {
      if (left.length == 0) {
        bytes += (*sections)[next].head;
        left = (*sections)[next++].value;
      }
      const Section& section = (*sections)[next - 1];
      std::string piece = co_await TakeCharacters(*section.spool, left);
      if (section.as_text) piece = co_await AsText(std::move(piece));
      bytes += piece;
    }
    co_return bytes;
  };
}

}  // namespace

void ProgramOutput::Begin(const Path& folder, uint64_t limit) {
  limit_ = limit;
  for (Spool* spool : {&out_, &err_, &contents_}) spool->PlaceIn(folder);
}

Task<> ProgramOutput::Add(const guest::Event& event) {
  Spool& spool = event.has_stdout() ? out_ : err_;
  const std::string_view bytes = event.has_stdout() ? event.stdout() : event.stderr();
  const size_t room = limit_ - spool.size();
  if (bytes.size() > room) truncated_ = true;
  grew_.Notify();
  co_await spool.Append(bytes.substr(0, room));
}

Task<bool> ProgramOutput::AddFilePiece(const guest::FilePiece& piece) {
  if (!piece.path().empty()) {
    // Clients write these files, so no name that could leave their folder gets that far.
    std::string path = ToValidUtf8(piece.path());
    const bool full = files_.size() == kMostFiles || path_bytes_ + path.size() > kMostPathBytes;
    file_is_open_ = !full && IsContainedPath(path);
    if (!file_is_open_) {
      truncated_ = true;
      co_return !full;
    }
    path_bytes_ += path.size();
    files_.push_back({std::move(path), piece.executable(), {contents_.size(), 0}});
  }
  if (!file_is_open_) co_return true;
  if (path_bytes_ + contents_.size() + piece.data().size() > kMostCollectedBytes) {
    BreakOffFiles();
    co_return false;
  }
  files_.back().contents.length += piece.data().size();
  co_await contents_.Append(piece.data());
  co_return true;
}

void ProgramOutput::BreakOffFiles() {
  if (std::exchange(file_is_open_, false)) files_.pop_back();
  truncated_ = true;
}

// Fields are in the order of their numbers, as Protobuf has them and as FindOutput expects.
Task<Pieces> ProgramOutput::Serialize() const {
  const auto sections = std::make_shared<std::vector<Section>>();
  Pieces serialized{.open = [sections] { return ReadSections(sections); }};
  const auto add = [&](Section section, uint64_t length) {
    serialized.size += section.head.size() + length;
    sections->push_back(std::move(section));
  };

  const ShownOutput out = co_await Show(out_, truncated_ && out_.size() == limit_);
  const ShownOutput err = co_await Show(err_, truncated_ && err_.size() == limit_);
  for (const auto& [field, shown] :
       {std::pair{Result::kStdoutFieldNumber, out}, {Result::kStderrFieldNumber, err}}) {
    if (shown.text_bytes > 0)
      add({FieldHead(field, shown.text_bytes), shown.spool, {0, shown.bytes}, !shown.is_utf8},
          shown.text_bytes);
  }
  for (const auto& [field, shown] : {std::pair{Result::kStdoutBase64FieldNumber, out},
                                     {Result::kStderrBase64FieldNumber, err}}) {
    if (!shown.is_utf8)
      add({FieldHead(field, shown.bytes), shown.spool, {0, shown.bytes}}, shown.bytes);
  }
  for (const CollectedFile& collected : files_) {
    File file;
    file.set_path(collected.path);
    if (collected.executable) file.set_executable(true);
    const uint64_t length = collected.contents.length;
    const std::string head = file.SerializeAsString() + FieldHead(File::kBase64FieldNumber, length);
    add({FieldHead(Result::kFilesFieldNumber, head.size() + length) + head, &contents_,
         collected.contents},
        length);
  }
  co_return serialized;
}

}  // namespace bulkhead
