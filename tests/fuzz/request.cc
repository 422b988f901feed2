// A guest's bytes, through HTTP/1.1 or HTTP/2, inspection and the policy, to what an origin reads.
#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/messages.h"
#include "gateway/http/http1.h"
#include "gateway/http/inspect.h"
#include "gateway/http/serve.h"
#include "tests/fuzz/fuzz.h"

namespace bulkhead {
namespace {

using namespace gateway;
using namespace std::string_literals;

Task<> CheckAsOrigin(std::string_view wire, const RequestLine& judged, std::string_view body) {
  ScriptedStream stream(wire, wire.size());
  BufferedReader input(stream);
  HttpReader reader(input);
  const RequestHead seen = (co_await reader.ReadRequest()).value();
  Insist(seen.method == judged.method, "the origin sees the method that was judged");
  Insist(seen.target.substr(0, seen.target.find('?')) == judged.path, "it sees that path");
  Insist(seen.headers.Get("Host") == "api.test", "it sees the host that was dialled");
  Insist(!seen.headers.Get("Authorization"), "it sees no credential of the guest's");
  Insist(co_await reader.ReadWholeBody(wire.size()) == body, "it sees the same body");
  Insist(!co_await reader.ReadRequest(), "it sees no second request");
}

Task<> Forward(Inbound& guest, Event&) {
  static const Destination kApi = Destination::Parse("api.test", 443).value();
  static const Policy kPolicy = egress::MakePolicy(
      FromJson<Egress>(R"({"allow": [{"host": "api.test", "pathPrefixes": ["/"]}],
                           "deny": [{"host": "api.test", "pathPrefixes": ["/admin"]}]})"),
      "tenant", {});
  if (!guest.defect.empty()) co_return;
  const RequestLine line = InspectRequest(guest.request, guest.has_body, kApi, /*tls=*/true);
  Insist(!Decide(kPolicy, {kApi, line}).allowed() || !line.path.starts_with("/admin/"),
         "a denied path is denied");
  StripForSecrets(guest.request, {});

  ScriptedStream wire({}, 1);
  Http1Client origin(wire);
  std::string body;
  co_await origin.Send(guest.request, guest.has_body);
  for (std::string bytes; !(bytes = co_await guest.bodies().Read()).empty(); body += bytes) {
    co_await origin.bodies().Write(bytes);
  }
  if (guest.has_body) co_await origin.bodies().Finish({});
  Insist(!co_await Failure(CheckAsOrigin(wire.written, line, body)), "the origin can parse it");
  co_await guest.Respond({.status = 204}, false);
}

// The connection preface, and a HEADERS frame for https://api.test that ends with these fields.
std::string Http2Start(std::string_view fields) {
  const std::string block = "\x87\x41\x08"s.append("api.test").append(fields);
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0"s +
         static_cast<char>(block.size()) + "\1\4\0\0\0\1"s + block;
}

}  // namespace

// The input is tried alone, and after starts that lead deep into each protocol.
void Fuzz(std::string_view input, size_t piece) {
  for (const char* start : {"", "POST / HTTP/1.1\r\nHost: api.test\r\n", "GET /"}) {
    const std::string wire = Format("{}{} HTTP/1.1\r\nHost: api.test\r\n\r\n", start, input);
    ScriptedStream guest(wire, piece);
    Event stop;
    Loop::Run(Failure(ServeHttp1(guest, Forward, stop)));
  }
  for (const std::string& wire : {Http2Start("\x83\x84").append(input),
                                  Http2Start(input.substr(0, 200)) + "\0\0\1\0\1\0\0\0\1x"s}) {
    ScriptedStream guest(wire, piece);
    Loop::Run(Failure(ServeHttp2(guest, Forward)));
  }
}

}  // namespace bulkhead
