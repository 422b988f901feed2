// An HTTP/1.1 client for one server. It keeps idle connections, and serves many tasks at once.
#pragma once

#include <memory>
#include <vector>

#include "base/http/reader.h"

namespace bulkhead {

class HttpClient {
 public:
  // A request that has been sent, and whose reply's head has come.
  struct Exchange {
    explicit Exchange(Fd socket) : stream(std::move(socket)) {}

    FdStream stream;
    BufferedReader input{stream};
    HttpReader reader{input};
    ResponseHead head;
  };

  struct Reply {
    ResponseHead head;
    std::string body;
  };

  explicit HttpClient(Endpoint server) : server_(std::move(server)) {}

  Task<Reply> Fetch(RequestHead head, std::string_view body = {});
  // For a reply that is read as it comes.
  Task<std::unique_ptr<Exchange>> Send(RequestHead head, std::string_view body = {});
  // For a body that is sent as it is read.
  Task<Reply> Upload(RequestHead head, Stream& body);

 private:
  Task<Reply> Finish(std::unique_ptr<Exchange> exchange);
  Task<std::unique_ptr<Exchange>> TakeConnection();

  Endpoint server_;
  std::vector<std::unique_ptr<Exchange>> idle_;
};

}  // namespace bulkhead
