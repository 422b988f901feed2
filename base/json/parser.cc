#include "base/json/parser.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>

#include "base/error.h"

namespace bulkhead {
namespace {

constexpr size_t kMaxJsonDepth = 64;

// The names are Boost's. Strings and numbers may come in parts.
class JsonHandler {
  using Kind = MessageBuilder::Kind;
  using Text = boost::json::string_view;
  using Status = boost::json::error_code;

 public:
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  JsonHandler(size_t most_values, MessageBuilder& builder)
      : most_values_(most_values), builder_(builder) {}

  size_t& values() { return values_; }

  bool on_document_begin(Status&) { return true; }
  bool on_document_end(Status&) { return true; }
  bool on_comment_part(Text, Status&) { return false; }
  bool on_comment(Text, Status&) { return false; }
  bool on_object_begin(Status&) { return Enter(Kind::kObject); }
  bool on_object_end(size_t, Status&) { return Leave(); }
  bool on_array_begin(Status&) { return Enter(Kind::kList); }
  bool on_array_end(size_t, Status&) { return Leave(); }
  bool on_key_part(Text part, size_t, Status&) { return Append(part); }
  bool on_string_part(Text part, size_t, Status&) { return Append(part); }
  bool on_number_part(Text part, Status&) { return Append(part); }
  bool on_string(Text last, size_t, Status&) { return Scalar(Kind::kString, last); }
  bool on_int64(int64_t, Text last, Status&) { return Scalar(Kind::kNumber, last); }
  bool on_uint64(uint64_t, Text last, Status&) { return Scalar(Kind::kNumber, last); }
  bool on_double(double, Text last, Status&) { return Scalar(Kind::kNumber, last); }
  bool on_bool(bool value, Status&) { return Scalar(Kind::kBoolean, value ? "true" : "false"); }
  bool on_null(Status&) { return Scalar(Kind::kNull, "null"); }
  bool on_key(Text last, size_t, Status&) {
    builder_.Key(Finish(last));
    return true;
  }

 private:
  bool Append(Text part) {
    text_.append(part.data(), part.size());
    return true;
  }

  std::string Finish(Text last) {
    Append(last);
    return std::exchange(text_, {});
  }

  bool Scalar(Kind kind, Text last) {
    Count();
    builder_.Scalar(kind, Finish(last));
    return true;
  }

  bool Enter(Kind kind) {
    Count();
    builder_.Enter(kind);
    return true;
  }

  bool Leave() {
    builder_.Leave();
    return true;
  }

  void Count() {
    if (++values_ > most_values_)
      Fail(Code::kInvalidArgument, "the JSON has more than {} values", most_values_);
  }

  size_t most_values_;
  MessageBuilder& builder_;
  size_t values_ = 0;
  std::string text_;
};

}  // namespace

struct JsonParser::Engine {
  boost::json::basic_parser<JsonHandler> parser;
  size_t bytes = 0;
  std::string_view unseen_mark = "\xEF\xBB\xBF";
};

JsonParser::JsonParser(MessageBuilder& builder, size_t most_values) {
  boost::json::parse_options options;
  options.max_depth = kMaxJsonDepth;
  engine_.reset(new Engine{boost::json::basic_parser<JsonHandler>(options, most_values, builder)});
}

JsonParser::~JsonParser() = default;

void JsonParser::Feed(std::string_view piece, bool is_last) {
  auto& [parser, bytes, unseen_mark] = *engine_;
  while (bytes == 0 && !unseen_mark.empty() && piece.starts_with(unseen_mark.front())) {
    piece.remove_prefix(1);
    unseen_mark.remove_prefix(1);
  }
  boost::json::error_code error;
  const size_t used = parser.write_some(!is_last, piece.data(), piece.size(), error);
  bytes += used;
  if (!error && used < piece.size()) error = boost::json::error::extra_data;
  if (error == boost::json::error::too_deep)
    Fail(Code::kInvalidArgument, "the JSON is nested more than {} levels deep", kMaxJsonDepth);
  if (error)
    Fail(Code::kInvalidArgument, "malformed JSON after {} bytes: {}", bytes, error.message());
}

size_t JsonParser::values() const { return engine_->parser.handler().values(); }

void JsonParser::ForgetValues() { engine_->parser.handler().values() = 0; }

}  // namespace bulkhead
