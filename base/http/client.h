// An HTTP/1.1 client for one server. It keeps idle connections, and serves many tasks at once.
#pragma once

#include <memory>
#include <vector>

#include "base/http/reader.h"

namespace bulkhead {

class TlsClient;

class HttpClient {
 public:
  // A request that has been sent, and whose reply's head has come.
  struct Exchange {
    std::unique_ptr<FdStream> socket;
    std::unique_ptr<Stream> tls;
    Stream& stream = tls ? *tls : *socket;
    BufferedReader input{stream};
    HttpReader reader{input};
    ResponseHead head;
  };

  struct Reply {
    ResponseHead head;
    std::string body;
  };

  explicit HttpClient(Endpoint server, std::shared_ptr<const TlsClient> tls = nullptr)
      : server_(std::move(server)), tls_(std::move(tls)) {}

  Task<Reply> Fetch(RequestHead head, std::string_view body = {});
  // For a reply that is read as it comes.
  Task<std::unique_ptr<Exchange>> Send(RequestHead head, std::string_view body = {});
  // For a body that is sent as it is read.
  Task<Reply> Upload(RequestHead head, Stream& body);

 private:
  Task<Reply> Finish(std::unique_ptr<Exchange> exchange);
  Task<std::unique_ptr<Exchange>> TakeConnection();
  Task<std::unique_ptr<Exchange>> NewConnection();

  Endpoint server_;
  std::shared_ptr<const TlsClient> tls_;
  std::vector<std::unique_ptr<Exchange>> idle_;
};

}  // namespace bulkhead
