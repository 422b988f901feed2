// An HTTP/1.1 server, with or without TLS, that records what reaches it and answers in raw bytes.
#pragma once

#include <functional>

#include "base/async/task_set.h"
#include "base/http/reader.h"
#include "gateway/tls/authority.h"

namespace bulkhead {

struct SeenRequest {
  std::string header(std::string_view name) const {
    return std::string(head.headers.Get(name).value_or("(none)"));
  }

  RequestHead head;
  std::string body;
  std::string address;  // Ours, that the client connected to.
  bool tls = false;
};

class MockOrigin {
 public:
  struct Peer {
    Stream& stream;
    BufferedReader& input;
  };
  using Handler = std::function<Task<>(const SeenRequest&, Peer)>;

  // A whole response. `headers` are lines that each end in CRLF.
  static std::string Response(std::string_view body, std::string_view headers = {},
                              int status = 200);

  // On these ports of every address.
  explicit MockOrigin(const std::vector<uint16_t>& ports = {80, 443});

  void AnswerWith(std::string response);

  // The authority that signs its certificates.
  const gateway::Authority::Pem identity = gateway::Authority::Generate();
  Handler handler;
  std::optional<std::string> certified_name;  // Otherwise the one that the client asks for.
  std::vector<SeenRequest> requests;
  int connections = 0;
  int open_connections = 0;

 private:
  Task<> Serve(Fd socket);

  gateway::Authority authority_{identity};
  TaskSet listeners_;
};

}  // namespace bulkhead
