#include "gateway/http/origin.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "gateway/http/http2.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxIdleLines = 4;
constexpr Duration kTooSoonToTimeOut = 100ms;

// Between exchanges, anything to read means that the origin has closed the connection or is
// confused.
bool IsSilent(const FdStream& socket) {
  char byte = 0;
  return recv(socket.fd(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

}  // namespace

struct Origin::Http1Upstream {
  explicit Http1Upstream(std::unique_ptr<Upstream> dialed) : upstream(std::move(dialed)) {}

  std::unique_ptr<Upstream> upstream;
  Http1Client client{upstream->stream()};
  Time idle_since;
};

struct Origin::Http2Upstream {
  explicit Http2Upstream(std::unique_ptr<Upstream> dialed) : upstream(std::move(dialed)) {
    running.Spawn(session.Run());
  }

  std::unique_ptr<Upstream> upstream;
  Http2Session session{Http2Session::Side::kClient, upstream->stream()};
  TaskSet running;
};

class Origin::Http1Outbound final : public Outbound {
 public:
  Http1Outbound(Origin& origin, std::unique_ptr<Http1Upstream> line)
      : origin_(origin), line_(std::move(line)) {}
  ~Http1Outbound() override {
    if (used_ && line_->client.reusable() && origin_.idle_.size() < kMaxIdleLines) {
      line_->idle_since = Now();
      origin_.idle_.push_back(std::move(line_));
    }
  }

  Task<> Send(const RequestHead& head, bool with_body) override {
    return line_->client.Send(head, with_body);
  }
  Task<ResponseHead> Receive() override {
    co_await line_->upstream->socket.Readable();  // Spares a read that would find nothing yet.
    ResponseHead head = co_await line_->client.Receive();
    has_body = line_->client.response_has_body();
    used_ = true;
    co_return head;
  }
  Bodies& bodies() override { return line_->client.bodies(); }

 private:
  Origin& origin_;
  std::unique_ptr<Http1Upstream> line_;
  bool used_ = false;
};

Origin::Origin(const Dialer& dialer, Destination to, std::optional<Alpn> tls)
    : dialer_(dialer), to_(std::move(to)), offered_(tls), tls_(tls) {}

Origin::~Origin() = default;

Task<std::unique_ptr<Outbound>> Origin::Open(Dialer::Admit admit, bool repeatable) {
  // Requests that come together wait to see whether they can all share one connection.
  Semaphore::Permit turn;
  if (tls_ == Alpn::kHttp2OrHttp1) turn = co_await negotiating_.Acquire();
  if (std::unique_ptr<Outbound> kept = Reuse(admit, repeatable)) {
    kept->reused = true;
    co_return kept;
  }
  if (tls_ != Alpn::kHttp2OrHttp1) turn.reset();

  std::unique_ptr<Upstream> upstream = co_await dialer_.Dial(to_, tls_, admit);
  if (upstream->tls && upstream->tls->speaks_http2()) {
    shared_ = std::make_shared<Http2Upstream>(std::move(upstream));
    co_return std::make_unique<Http2Outbound>(
        std::shared_ptr<Http2Session>(shared_, &shared_->session));
  }
  if (tls_) tls_ = Alpn::kHttp1;
  co_return std::make_unique<Http1Outbound>(*this,
                                            std::make_unique<Http1Upstream>(std::move(upstream)));
}

void Origin::DropIdleConnections() {
  idle_.clear();
  shared_.reset();
}

std::unique_ptr<Outbound> Origin::Reuse(const Dialer::Admit& admit, bool repeatable) {
  if (shared_ && shared_->session.can_open()) {
    admit(shared_->upstream->route);
    return std::make_unique<Http2Outbound>(
        std::shared_ptr<Http2Session>(shared_, &shared_->session));
  }
  while (!idle_.empty()) {
    std::unique_ptr<Http1Upstream> line = std::move(idle_.back());
    idle_.pop_back();
    const bool trusted = repeatable && Now() - line->idle_since < kTooSoonToTimeOut;
    if (!trusted && !IsSilent(line->upstream->socket)) continue;
    admit(line->upstream->route);
    return std::make_unique<Http1Outbound>(*this, std::move(line));
  }
  return nullptr;
}

}  // namespace bulkhead::gateway
