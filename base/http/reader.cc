#include "base/http/reader.h"

#include <boost/beast/http/basic_parser.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/error.h"

namespace bulkhead {
namespace {

namespace beast = boost::beast;

constexpr size_t kMaxHeadBytes = 64_KiB;

// Whether `bytes` hold a whole head. Parsers differ over folded headers and bare line feeds, which
// is how requests are smuggled, so both are refused. `checked` remembers how far it has looked.
bool HoldsStrictHead(std::string_view bytes, size_t& checked) {
  for (size_t end = 0; (end = bytes.find('\n', checked)) != bytes.npos; checked = end + 1) {
    const std::string_view line = bytes.substr(checked, end - checked);
    if (!line.ends_with('\r')) Fail(Code::kInvalidArgument, "malformed HTTP: a bare line feed");
    if (line.size() == 1) return true;
    if (line[0] == ' ' || line[0] == '\t') {
      Fail(Code::kInvalidArgument, "malformed HTTP: a folded header");
    }
  }
  return false;
}

}  // namespace

struct HttpReader::Parser {
  virtual ~Parser() = default;
  virtual size_t Put(std::string_view bytes, beast::error_code& error) = 0;
  virtual bool PutEnd() = 0;

  RequestHead head;
  int status = 0;
  std::optional<uint64_t> content_length;
  bool keep_alive = false;
  std::string_view body_in_input;  // That the last step found.
  std::string body;
  bool head_done = false;
  bool done = false;
};

template <bool kRequest>
class HttpReader::BeastParser final : public Parser, beast::http::basic_parser<kRequest> {
  using Base = beast::http::basic_parser<kRequest>;
  using Text = beast::string_view;
  using ErrorCode = beast::error_code;

 public:
  explicit BeastParser(bool without_body) {
    Base::header_limit(kMaxHeadBytes);
    Base::body_limit(UINT64_MAX);
    Base::skip(without_body);
    head.headers.fields.reserve(12);
  }

  size_t Put(std::string_view bytes, ErrorCode& error) override {
    const size_t used = Base::put(boost::asio::buffer(bytes.data(), bytes.size()), error);
    head_done = Base::is_header_done();
    done = Base::is_done();
    if (head_done) Parser::keep_alive = Base::keep_alive();
    return used;
  }

  bool PutEnd() override {
    ErrorCode error;
    if (head_done) Base::put_eof(error);
    return done = head_done && !error;
  }

 private:
  void on_request_impl(beast::http::verb, Text method, Text target, int version,
                       ErrorCode&) override {
    head.method = method;
    head.target = target;
    head.version = version;
  }
  void on_response_impl(int code, Text, int, ErrorCode&) override { status = code; }
  void on_field_impl(beast::http::field, Text name, Text value, ErrorCode&) override {
    if (!head_done) head.headers.Add(name, value);
  }
  void on_header_impl(ErrorCode&) override {
    if (const auto length = Base::content_length()) Parser::content_length = *length;
  }
  void on_body_init_impl(const boost::optional<uint64_t>&, ErrorCode&) override {}
  size_t on_body_impl(Text bytes, ErrorCode&) override {
    body_in_input = bytes;
    return bytes.size();
  }
  void on_chunk_header_impl(uint64_t, Text, ErrorCode&) override {}
  size_t on_chunk_body_impl(uint64_t, Text bytes, ErrorCode& error) override {
    return on_body_impl(bytes, error);
  }
  void on_finish_impl(ErrorCode&) override {}
};

HttpReader::HttpReader(BufferedReader& input) : input_(input) {}
HttpReader::~HttpReader() = default;

// Has the parser take one step, reading as much as that needs.
Task<> HttpReader::Advance() {
  for (;;) {
    if (!input_.buffered().empty()) {
      beast::error_code error;
      const size_t used = parser_->Put(input_.buffered(), error);
      const std::string_view part = std::exchange(parser_->body_in_input, {});
      if (part.size() == input_.buffered().size() && parser_->body.empty()) {
        parser_->body = co_await input_.Read();  // Which spares a large body a copy.
      } else {
        parser_->body += part;
        input_.Consume(used);
      }
      if (!error) co_return;
      if (error != beast::http::error::need_more) {
        Fail(Code::kInvalidArgument, "malformed HTTP: {}", error.message());
      }
      // Beast does not bound a chunk's header or trailers.
      if (input_.buffered().size() > 2 * kMaxHeadBytes) {
        Fail(Code::kInvalidArgument, "malformed HTTP: a line is too long");
      }
    }
    if (co_await input_.Fill()) continue;
    if (parser_->PutEnd()) co_return;
    Fail(Code::kUnavailable, "the connection closed before the HTTP message ended");
  }
}

Task<std::optional<RequestHead>> HttpReader::ReadRequest() {
  if (input_.buffered().empty() && !co_await input_.Fill()) co_return std::nullopt;
  parser_ = std::make_unique<BeastParser<true>>(false);
  for (size_t checked = 0; !HoldsStrictHead(input_.buffered(), checked);) {
    if (input_.buffered().size() > kMaxHeadBytes || !co_await input_.Fill()) break;
  }
  while (!parser_->head_done) co_await Advance();
  co_return std::move(parser_->head);
}

Task<ResponseHead> HttpReader::ReadResponse(bool answers_head_request) {
  parser_ = std::make_unique<BeastParser<false>>(answers_head_request);
  while (!parser_->head_done) co_await Advance();
  co_return ResponseHead{parser_->status, std::move(parser_->head.headers)};
}

Task<std::string> HttpReader::ReadBody() {
  while (parser_->body.empty() && !parser_->done) co_await Advance();
  co_return std::exchange(parser_->body, {});
}

Task<std::string> HttpReader::ReadWholeBody(size_t limit) {
  std::string whole;
  while (std::max<uint64_t>(content_length().value_or(0), whole.size()) <= limit) {
    const std::string part = co_await ReadBody();
    if (part.empty()) co_return whole;
    whole += part;
  }
  Fail(Code::kTooLarge, "the body is over the limit of {:g} MiB",
       static_cast<double>(limit) / 1_MiB);
}

std::optional<uint64_t> HttpReader::content_length() const { return parser_->content_length; }
bool HttpReader::keep_alive() const { return parser_->keep_alive; }
bool HttpReader::done() const { return parser_->done && parser_->body.empty(); }

Task<> HttpReader::AwaitHangUp() {
  if (!input_.buffered().empty() || co_await input_.Fill()) co_await Forever();
}

}  // namespace bulkhead
