// Requests to one bucket: signed, bounded in number and time, and tried again while S3 falters.
#pragma once

#include "base/http/client.h"
#include "base/metrics.h"
#include "store/blobs/s3/identity.h"

namespace bulkhead::s3 {

struct Request {
  std::string method;
  std::string key;  // None for the bucket itself.
  Query query;
  std::optional<Extent> range;
  std::string body;
};

class Client {
 public:
  Client(const Config::S3& config, Environment environment);

  // Makes the bucket if it is missing. A range that begins past the end has the status 416.
  // kNotFound means that S3 itself said that there is no such key. An outage is a transient error,
  // and a mistake in the config is kInternal, since it is no fault of whoever asked.
  Task<HttpClient::Reply> Call(Request request);

 private:
  struct Prepared;
  struct Site;

  Task<HttpClient::Reply> Attempt(const Prepared& prepared);
  Task<HttpClient::Reply> Exchange(const Prepared& prepared);
  Task<HttpClient::Reply> ExchangeAt(Site& site, const Prepared& prepared);
  Task<> CreateBucket();
  [[noreturn]] void FailAsReplied(const Request& request, const HttpClient::Reply& reply) const;

  const Config::S3 config_;
  std::shared_ptr<Site> site_;  // Replaced if S3 says that the bucket is elsewhere.
  Identity identity_;
  bool bucket_seen_ = false;
  Semaphore connections_{32};
  Counter fetched_{"bulkhead_blob_fetched_bytes_total", "Bytes of blobs that were read from S3."};
  Counter errors_{"bulkhead_blob_errors_total", "Requests to S3 that failed, counting each try."};
};

}  // namespace bulkhead::s3
