#include "store/blobs/s3/client.h"

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text/text.h"
#include "store/blobs/s3/location.h"
#include "store/blobs/s3/service.h"
#include "store/blobs/s3/xml.h"

namespace bulkhead::s3 {
namespace {

constexpr int kTries = 6;
constexpr Duration kPatience = 20s;  // No try begins after it.
constexpr int kMostCorrections = 2;  // Of the region, and of the style.

Duration TimeAllowed(const Request& request) {
  if (request.method == "POST") return 120s;  // Joining an upload's parts can be slow.
  const uint64_t bytes = request.range ? request.range->length : request.body.size();
  return 10s + static_cast<int64_t>(bytes / 256_KiB) * 1s;
}

// Nothing if it succeeded. The reply to a POST begins with 200 before its outcome is known.
std::optional<std::string> ErrorCodeOf(const Request& request, const HttpClient::Reply& reply) {
  const bool accepted = reply.head.status / 100 == 2 || (request.range && reply.head.status == 416);
  if (accepted && request.method != "POST") return std::nullopt;
  const Xml answer = Xml::Parse(reply.body);
  if (accepted && !answer.name.empty() && answer.name != "Error") return std::nullopt;
  return answer["Code"].text;
}

bool RefusesKeys(const Request& request, const HttpClient::Reply& reply) {
  return reply.head.status == 401 || reply.head.status == 403 ||
         ErrorCodeOf(request, reply).value_or("").ends_with("Token");
}

}  // namespace

struct Client::Prepared {
  explicit Prepared(Request source) : request(std::move(source)), sha256(Sha256Hex(request.body)) {}

  Request request;
  std::string sha256;
};

struct Client::Site {
  Site(const Config::S3& config, Location where)
      : location(std::move(where)),
        service(UrlOf(config, location), "s3.endpoint", config.tls_ca()) {}

  const Location location;
  Service service;
};

Client::Client(const Config::S3& config, Environment environment)
    : config_(config),
      site_(std::make_shared<Site>(config, ConfiguredLocation(config, environment))),
      identity_(config, site_->location.region, std::move(environment)) {
  fetched_.Add({}, 0);
  errors_.Add({}, 0);
}

Task<HttpClient::Reply> Client::Call(Request request) {
  const size_t size = request.body.size();
  const Prepared prepared = co_await OffloadIfLarge(
      size, [request = std::move(request)]() mutable { return Prepared(std::move(request)); });
  const Stopwatch stopwatch;
  for (int tries = 1;; ++tries) {
    try {
      co_return co_await Attempt(prepared);
    } catch (const Error& error) {
      if (error.code() == Code::kNotFound) throw;
      errors_.Add();
      if (!error.transient() || tries == kTries || stopwatch.Elapsed() > kPatience) {
        LogWarning("a request to S3 failed", {{"tries", tries}, {"error", error.what()}});
        throw;
      }
    }
    const Duration pause = 25ms * (1 << tries);
    co_await Sleep(pause + pause * static_cast<int>(RandomNumber() % 100) / 100);
  }
}

Task<HttpClient::Reply> Client::Attempt(const Prepared& prepared) {
  const Request& request = prepared.request;
  HttpClient::Reply reply = co_await Exchange(prepared);
  if (RefusesKeys(request, reply) && identity_.NoteRefusal()) reply = co_await Exchange(prepared);
  // To a reader, a bucket that was there and is not is an outage: its blobs may be back.
  if (ErrorCodeOf(request, reply) == "NoSuchBucket" && (!bucket_seen_ || request.method != "GET")) {
    co_await CreateBucket();
    reply = co_await Exchange(prepared);
  }
  if (ErrorCodeOf(request, reply)) FailAsReplied(request, reply);
  bucket_seen_ = true;
  if (request.range && reply.head.status != 416) {
    fetched_.Add({}, static_cast<double>(reply.body.size()));
  }
  co_return reply;
}

Task<HttpClient::Reply> Client::Exchange(const Prepared& prepared) {
  const auto turn = co_await WithDeadline(kPatience, "waiting for S3", connections_.Acquire());
  for (int corrections = 0;; ++corrections) {
    const std::shared_ptr<Site> site = site_;
    HttpClient::Reply reply = co_await ExchangeAt(*site, prepared);
    const std::optional<Location> better = CorrectedLocation(config_, site->location, reply);
    if (!better || corrections == kMostCorrections) co_return reply;
    if (site != site_) continue;  // Another request was told first.
    site_ = std::make_shared<Site>(config_, *better);
    LogInfo("S3 says where the bucket is",
            {{"host", site_->service.host()}, {"region", better->region}});
  }
}

Task<HttpClient::Reply> Client::ExchangeAt(Site& site, const Prepared& prepared) {
  const Request& request = prepared.request;
  std::string path = site.location.path_style ? '/' + config_.bucket() : "";
  if (path.empty() || !request.key.empty()) path += '/' + request.key;
  RequestHead head{.method = request.method, .target = EncodeTarget(path, request.query)};
  head.headers.Add("Host", site.service.host());
  if (const auto& range = request.range) {
    head.headers.Add("Range",
                     Format("bytes={}-{}", range->offset, range->offset + range->length - 1));
  }
  const Credentials credentials = co_await identity_.Current();
  SignRequest(head, prepared.sha256, credentials, site.location.region, WallNow());
  co_return co_await site.service.Fetch(std::move(head), request.body, TimeAllowed(request));
}

Task<> Client::CreateBucket() {
  Request request{.method = "PUT"};
  if (const std::string& region = site_->location.region;
      region != "us-east-1") {  // Which may not be named.
    request.body = Format(
        "<CreateBucketConfiguration><LocationConstraint>{}</LocationConstraint>"
        "</CreateBucketConfiguration>",
        region);
  }
  const HttpClient::Reply reply = co_await Exchange(Prepared(request));
  const std::optional<std::string> code = ErrorCodeOf(request, reply);
  if (!code) {
    LogInfo("made the S3 bucket", {{"bucket", config_.bucket()}});
  } else if (!code->starts_with("BucketAlready")) {
    FailAsReplied(request, reply);
  }
}

// Of the reply it quotes only the code, because the rest may repeat the session token.
void Client::FailAsReplied(const Request& request, const HttpClient::Reply& reply) const {
  const int status = reply.head.status;
  const std::string code = ErrorCodeOf(request, reply).value_or("");
  if (code == "NoSuchKey") Fail(Code::kNotFound, "there is no blob {}", Quote(request.key));

  const std::string what = Format("S3 answers {} {} to {} {}", status, Quote(code), request.method,
                                  Quote(config_.bucket() + '/' + request.key));
  // Any other 404 is from a proxy that has lost its server, or about an upload that has ended.
  if (IsTransient(status) || status == 200 || status == 404 || code == "RequestTimeout" ||
      code == "OperationAborted") {
    Fail(Code::kUnavailable, "{}", what);
  }
  if (code == "RequestTimeTooSkewed") Fail(Code::kInternal, "{}; set this host's clock", what);
  if (RefusesKeys(request, reply)) {
    Fail(Code::kInternal, "{}; check {}, and what they may do", what, identity_.origin());
  }
  Fail(Code::kInternal, "{}; check s3.bucket, s3.region, s3.endpoint and s3.path_style", what);
}

}  // namespace bulkhead::s3
