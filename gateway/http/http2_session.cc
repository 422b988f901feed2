#include "gateway/http/http2_session.h"

#include <nghttp2/nghttp2.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"

namespace bulkhead::gateway {
namespace {

constexpr uint32_t kMaxStreams = 100;
constexpr uint32_t kHttp2StreamWindow = 256_KiB;
constexpr int32_t kGuestConnectionWindow = 1_MiB;
constexpr size_t kMaxHeaderList = 32_KiB;
// A write this small does not wait, so a peer that reads nothing cannot pin the stream's owner.
constexpr size_t kSmallWrite = 4_KiB;

std::vector<nghttp2_nv> NameValues(const Headers& headers) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> list;
  list.reserve(headers.fields.size());
  for (const auto& [name, value] : headers.fields) {
    // Compression would let a guest guess at a secret that shares a table with its own headers.
    list.push_back(
        {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NO_INDEX});
  }
  return list;
}

std::string_view TextAt(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

struct Http2Session::State {
  void Break() {
    broken.Set();
    changed.Notify();
  }

  int32_t id = 0;
  bool abandoned = false;
  bool closed = false;
  Event broken;
  Signal changed;

  Headers block;  // Being received.
  size_t block_size = 0;
  std::optional<Headers> head;
  bool has_body = false;
  std::string unread;
  Headers trailers;
  bool read_ended = false;

  std::string unsent;
  size_t sent = 0;
  Headers own_trailers;
  bool finished = false;
};

struct Http2Session::Callbacks {
  static Http2Session& Self(void* context) { return *static_cast<Http2Session*>(context); }

  static int BeginHeaders(nghttp2_session*, const nghttp2_frame* frame, void* context) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    const int32_t id = frame->hd.stream_id;
    (Self(context).streams_[id] = std::make_shared<State>())->id = id;
    return 0;
  }

  static int Header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                    size_t name_size, const uint8_t* value, size_t value_size, uint8_t,
                    void* context) {
    State* const state = Self(context).Find(frame->hd.stream_id);
    if (!state) return 0;
    state->block_size += name_size + value_size + 32;
    if (state->block_size > kMaxHeaderList) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    state->block.Add(TextAt(name, name_size), TextAt(value, value_size));
    return 0;
  }

  static int Frame(nghttp2_session*, const nghttp2_frame* frame, void* context) {
    Http2Session& self = Self(context);
    State* const state = self.Find(frame->hd.stream_id);
    const bool headers = frame->hd.type == NGHTTP2_HEADERS;
    if (!state || (!headers && frame->hd.type != NGHTTP2_DATA)) return 0;
    state->read_ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    state->changed.Notify();
    if (!headers) return 0;

    Headers block = std::exchange(state->block, {});
    state->block_size = 0;
    if (state->head) {
      state->trailers = std::move(block);
    } else if (!block.Get(":status").value_or("").starts_with('1')) {
      state->head = std::move(block);
      state->has_body = !state->read_ended;
      if (self.side_ == Side::kServer) self.unaccepted_.push_back(state->id);
      self.opened_.Notify();
    }
    return 0;
  }

  static int Data(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* data, size_t size,
                  void* context) {
    State* const state = Self(context).Find(id);
    if (!state || state->abandoned) return nghttp2_session_consume(session, id, size);
    state->unread += TextAt(data, size);
    state->changed.Notify();
    return 0;
  }

  static int Close(nghttp2_session* session, int32_t id, uint32_t error, void* context) {
    Http2Session& self = Self(context);
    const auto node = self.streams_.extract(id);
    if (!node) return 0;
    State& state = *node.mapped();
    if (std::erase(self.unaccepted_, id) > 0) {
      nghttp2_session_consume_connection(session, state.unread.size());
    }
    state.closed = true;
    state.changed.Notify();
    // A server that has said all it has to may reset the stream, to be sent no more of the request.
    const bool complete = state.read_ended && (self.side_ == Side::kClient ||
                                               (error == NGHTTP2_NO_ERROR && state.finished));
    if (!complete) state.Break();
    return 0;
  }

  static ssize_t Supply(nghttp2_session* session, int32_t id, uint8_t* buffer, size_t room,
                        uint32_t* flags, nghttp2_data_source*, void* context) {
    State* const state = Self(context).Find(id);
    if (!state) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t count = state->unsent.copy(reinterpret_cast<char*>(buffer), room, state->sent);
    state->sent += count;
    state->changed.Notify();
    if (state->finished && state->sent == state->unsent.size()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (const auto trailers = NameValues(state->own_trailers); !trailers.empty()) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
      }
    } else if (count == 0) {
      return NGHTTP2_ERR_DEFERRED;
    }
    return static_cast<ssize_t>(count);
  }

  static constexpr nghttp2_data_provider kBody{.read_callback = Supply};
};

Http2Session::Http2Session(Side side, Stream& transport) : side_(side), transport_(transport) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  const Defer release([&] {
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
  });
  if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options)) {
    throw std::bad_alloc();
  }
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::BeginHeaders);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::Header);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::Frame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::Data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::Close);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  const bool server = side == Side::kServer;
  const auto create = server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  if (create(&session_, callbacks, this, options) != 0) throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 4> settings = {
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kHttp2StreamWindow},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderList}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  // Towards an origin, one response that the guest leaves unread must not stall the others.
  nghttp2_session_set_local_window_size(
      session_, NGHTTP2_FLAG_NONE, 0,
      server ? kGuestConnectionWindow : int32_t{2 * kMaxStreams * kHttp2StreamWindow});
}

Http2Session::~Http2Session() { nghttp2_session_del(session_); }

Task<> Http2Session::Run() {
  const Defer end([this] {
    over_ = true;
    for (const auto& [id, state] : streams_) {
      state->closed = true;
      state->changed.Notify();
      if (side_ == Side::kServer || !state->read_ended) state->Break();
    }
  });
  co_await Failure(Race(ReadFrames(), WriteFrames()));
}

Task<> Http2Session::ReadFrames() {
  for (std::string bytes; !(bytes = co_await transport_.Read()).empty(); outgoing_.Notify()) {
    const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
    if (nghttp2_session_mem_recv(session_, data, bytes.size()) < 0) co_return;
  }
}

Task<> Http2Session::WriteFrames() {
  while (nghttp2_session_want_read(session_) || nghttp2_session_want_write(session_)) {
    std::string wire;
    const uint8_t* data = nullptr;
    while (wire.size() < 64_KiB) {
      const ssize_t size = nghttp2_session_mem_send(session_, &data);
      if (size < 0) co_return;
      if (size == 0) break;
      wire += TextAt(data, size);
    }
    if (wire.empty()) {
      co_await outgoing_.Wait();
    } else {
      co_await transport_.Write(wire);
    }
  }
}

Task<std::unique_ptr<Http2Stream>> Http2Session::Accept() {
  while (unaccepted_.empty()) co_await opened_.Wait();
  const int32_t id = unaccepted_.front();
  unaccepted_.pop_front();
  co_return std::make_unique<Http2Stream>(*this, streams_.at(id));
}

std::unique_ptr<Http2Stream> Http2Session::Open(const Headers& head, bool with_body) {
  const std::vector<nghttp2_nv> fields = NameValues(head);
  const int32_t id = over_
                         ? -1
                         : nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                                  with_body ? &Callbacks::kBody : nullptr, nullptr);
  if (id < 0) Fail(Code::kUnavailable, "the HTTP/2 connection takes no more requests");
  const auto& state = streams_[id] = std::make_shared<State>();
  state->id = id;
  state->finished = !with_body;
  outgoing_.Notify();
  return std::make_unique<Http2Stream>(*this, state);
}

bool Http2Session::can_open() const {
  return !over_ && nghttp2_session_check_request_allowed(session_);
}

Http2Session::State* Http2Session::Find(int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

Http2Stream::Http2Stream(Http2Session& session, std::shared_ptr<Http2Session::State> state)
    : session_(session), state_(std::move(state)) {}

Http2Stream::~Http2Stream() {
  state_->abandoned = true;
  nghttp2_session_consume(session_.session_, state_->id, std::exchange(state_->unread, {}).size());
  const bool client = session_.side_ == Http2Session::Side::kClient;
  if (!state_->closed && (client || !state_->finished)) {
    nghttp2_submit_rst_stream(session_.session_, NGHTTP2_FLAG_NONE, state_->id,
                              client ? NGHTTP2_CANCEL : NGHTTP2_INTERNAL_ERROR);
    state_->unsent = {};
    state_->sent = 0;
    state_->finished = false;
  }
  session_.outgoing_.Notify();
}

Task<Headers> Http2Stream::ReadHead() {
  while (!state_->head) {
    RequireIntact();
    co_await state_->changed.Wait();
  }
  co_return std::exchange(*state_->head, {});
}

bool Http2Stream::peer_has_body() const { return state_->has_body; }
Event& Http2Stream::broken() { return state_->broken; }
Headers Http2Stream::TakeTrailers() { return std::exchange(state_->trailers, {}); }

void Http2Stream::Respond(const Headers& head, bool with_body) {
  RequireIntact();
  const std::vector<nghttp2_nv> fields = NameValues(head);
  nghttp2_submit_response(session_.session_, state_->id, fields.data(), fields.size(),
                          with_body ? &Http2Session::Callbacks::kBody : nullptr);
  state_->finished = !with_body;
  session_.outgoing_.Notify();
}

Task<std::string> Http2Stream::Read() {
  while (state_->unread.empty() && !state_->read_ended) {
    RequireIntact();
    co_await state_->changed.Wait();
  }
  nghttp2_session_consume(session_.session_, state_->id, state_->unread.size());
  session_.outgoing_.Notify();
  co_return std::exchange(state_->unread, {});
}

Task<> Http2Stream::Write(std::string_view bytes) {
  state_->unsent.erase(0, std::exchange(state_->sent, 0)).append(bytes);
  Wake();
  for (RequireIntact(); state_->unsent.size() - state_->sent > kSmallWrite; RequireIntact()) {
    co_await state_->changed.Wait();
  }
}

Task<> Http2Stream::Finish(Headers trailers) {
  RequireIntact();
  state_->unsent.erase(0, std::exchange(state_->sent, 0)).shrink_to_fit();
  state_->own_trailers = std::move(trailers);
  state_->finished = true;
  Wake();
  co_return;
}

void Http2Stream::RequireIntact() const {
  if (state_->closed) Fail(Code::kUnavailable, "the HTTP/2 stream was closed");
}

void Http2Stream::Wake() {
  nghttp2_session_resume_data(session_.session_, state_->id);
  session_.outgoing_.Notify();
}

}  // namespace bulkhead::gateway
