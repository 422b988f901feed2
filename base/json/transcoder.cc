#include "base/json/transcoder.h"

#include <google/protobuf/wire_format_lite.h>
#include <google/protobuf/wrappers.pb.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/async/signal.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;

// A multiple of three, so that pieces in Base64 can be joined. As JSON it may grow sixfold.
constexpr size_t kJsonPiece = 12_KiB;
constexpr size_t kJsonBatch = 32_KiB;

[[noreturn]] void FailDamaged() { Fail(Code::kDataLoss, "a stored message is damaged"); }

template <class Wrapper>
std::string EscapedAs(std::string_view value) {
  Wrapper wrapper;
  wrapper.set_value(value.data(), value.size());
  const std::string quoted = ToJson(wrapper);
  return quoted.substr(1, quoted.size() - 2);
}

// Protobuf itself writes every small message and every number. What is left to do here is to cut
// up long strings, lists and maps.
class Transcoder {
  using Field = pb::FieldDescriptor;
  using Wire = pb::internal::WireFormatLite;

 public:
  Transcoder(const ByteSource& source, const ByteSink& sink) : source_(source), sink_(sink) {}

  Task<> Run(const Message& rest) {
    co_await WriteObject(rest, /*end=*/UINT64_MAX);
    co_await sink_(output_);
  }

 private:
  Task<> WriteObject(const Message& base, uint64_t end) {
    std::string kept = base.SerializeAsString();  // The fields that are left to Protobuf.
    std::set<std::string> written;
    const Field* open = nullptr;
    output_ += '{';
    while (end == UINT64_MAX ? co_await Fill() : position_ < end) {
      std::string head;
      const auto tag = static_cast<uint32_t>(co_await ReadVarint(head));
      const uint64_t length = co_await ReadLength(tag, head);
      const Field* const field =
          base.GetDescriptor()->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      if (position_ > end || length > end - position_) FailDamaged();
      if (!field || !IsCutUp(*field, length)) {
        kept += head + co_await Read(length);
        continue;
      }
      if (field == open) {
        output_ += ',';
      } else {
        CloseField(std::exchange(open, field));
        if (!written.insert(field->json_name()).second) FailDamaged();
        output_ += nlohmann::json(field->json_name()).dump() + ':';
        if (field->is_repeated()) output_ += field->is_map() ? '{' : '[';
      }
      co_await (field->is_map() ? WriteEntry(*field->message_type()) : WriteValue(*field, length));
      co_await FlushIfFull();
    }
    CloseField(open);
    auto others = nlohmann::ordered_json::parse(JsonOf(base, kept));
    for (const std::string& name : written) others.erase(name);
    if (others.empty() && open) output_.pop_back();
    output_ += others.dump().substr(1);
  }

  static bool IsCutUp(const Field& field, uint64_t length) {
    if (field.is_map()) return field.message_type()->map_value()->type() == Field::TYPE_STRING;
    const bool has_length = field.message_type() || field.cpp_type() == Field::CPPTYPE_STRING;
    return has_length && (field.is_repeated() || length > kJsonPiece);
  }

  void CloseField(const Field* field) {
    if (field) output_ += field->is_map() ? "}," : field->is_repeated() ? "]," : ",";
  }

  // Protobuf writes both the key and the value, in that order, even if they are empty.
  Task<> WriteEntry(const pb::Descriptor& entry) {
    for (const Field* const part : {entry.map_key(), entry.map_value()}) {
      std::string head;
      const auto tag = static_cast<uint32_t>(co_await ReadVarint(head));
      if (Wire::GetTagFieldNumber(tag) != part->number()) FailDamaged();
      if (part == entry.map_value()) output_ += ':';
      co_await WriteValue(*part, co_await ReadLength(tag, head));
    }
  }

  Task<> WriteValue(const Field& field, uint64_t length) {
    const pb::Descriptor* const type = field.message_type();
    if (!type) co_return co_await WriteString(field.type() == Field::TYPE_BYTES, length);
    const Message& blank = *pb::MessageFactory::generated_factory()->GetPrototype(type);
    if (length > kJsonPiece && type->well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED)
      co_return co_await WriteObject(blank, position_ + length);
    output_ += JsonOf(blank, co_await Read(length));
  }

  Task<> WriteString(bool binary, uint64_t length) {
    output_ += '"';
    for (std::string piece; length > 0; co_await FlushIfFull()) {
      const size_t size = std::min<uint64_t>(length, kJsonPiece);
      piece += co_await Read(size);
      length -= size;
      const std::string_view whole = binary || length == 0 ? piece : WholeCharacters(piece);
      output_ += binary ? EscapedAs<pb::BytesValue>(whole) : EscapedAs<pb::StringValue>(whole);
      piece.erase(0, whole.size());
    }
    output_ += '"';
  }

  static std::string JsonOf(const Message& type, const std::string& bytes) {
    const std::unique_ptr<Message> message(type.New());
    if (!message->ParseFromString(bytes)) FailDamaged();
    return ToJson(*message);
  }

  Task<> FlushIfFull() {
    if (output_.size() < kJsonBatch) co_return;
    co_await sink_(std::exchange(output_, {}));
    co_await Yield();
  }

  // Of what follows a tag and is still to be read. Like ReadVarint, it adds what it reads to
  // `head`.
  Task<uint64_t> ReadLength(uint32_t tag, std::string& head) {
    switch (Wire::GetTagWireType(tag)) {
      case Wire::WIRETYPE_LENGTH_DELIMITED:
        co_return co_await ReadVarint(head);
      case Wire::WIRETYPE_FIXED32:
        co_return sizeof(uint32_t);
      case Wire::WIRETYPE_FIXED64:
        co_return sizeof(uint64_t);
      case Wire::WIRETYPE_VARINT:
        co_await ReadVarint(head);
        co_return 0;
      default:
        FailDamaged();
    }
  }

  Task<uint64_t> ReadVarint(std::string& head) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      head += co_await Read(1);
      value |= static_cast<uint64_t>(head.back() & 0x7F) << shift;
      if (!(head.back() & 0x80)) co_return value;
    }
    FailDamaged();
  }

  Task<std::string> Read(uint64_t size) {
    std::string bytes;
    while (bytes.size() < size) {
      if (!co_await Fill()) FailDamaged();
      const std::string_view part = std::string_view(input_).substr(consumed_, size - bytes.size());
      bytes += part;
      consumed_ += part.size();
    }
    position_ += size;
    co_return bytes;
  }

  // Whether there is more input.
  Task<bool> Fill() {
    if (consumed_ < input_.size()) co_return true;
    std::string().swap(input_);
    input_ = co_await source_();
    consumed_ = 0;
    co_return !input_.empty();
  }

  const ByteSource& source_;
  const ByteSink& sink_;
  std::string input_;
  size_t consumed_ = 0;    // Of input_,
  uint64_t position_ = 0;  // and of the whole message.
  std::string output_;
};

}  // namespace

Task<> TranscodeToJson(const Message& rest, const ByteSource& source, const ByteSink& sink) {
  co_await Transcoder(source, sink).Run(rest);
}

}  // namespace bulkhead
