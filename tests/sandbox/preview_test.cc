#include "base/io/socket.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

// Answers with what it was sent. Port 7000 greets, and then returns what it has read in capitals.
constexpr const char* kServers = R"(python3 -u -c '
import http.server, socketserver, threading
class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/away" else 200)
        self.send_header("Location", "http://localhost:8000//there")
        self.send_header("Set-Cookie", "bulkhead_preview=forged")
        self.end_headers()
        self.wfile.write(" ".join([self.path, str(self.headers.get("Cookie"))]).encode())
class Shout(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"hello ")
        self.wfile.write(self.rfile.read().upper())
pages = http.server.HTTPServer(("127.0.0.1", 8000), Pages)
threading.Thread(target=socketserver.TCPServer(("127.0.0.1", 7000), Shout).serve_forever).start()
print("listening")
pages.serve_forever()')";

class Previews : public SandboxTest {
 protected:
  Previews() {
    const std::string process = sandbox_.Spawn(kServers);
    EXPECT_TRUE(Eventually([&] { return OutputOf(sandbox_, process) == "listening\n"; }));
  }

  HttpClient::Reply Visit(int port, const std::string& target, Headers headers = {}) {
    const Endpoint api = Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint;
    headers.Add("Host", Format("{}-{}.localhost:{}", port, sandbox_.id(), api.port));
    return Await(HttpClient(api).Fetch({"GET", target, std::move(headers)}));
  }

  const SandboxHandle sandbox_ = Create();
};

TEST_F(Previews, ALinkBecomesACookieThatOpensOnePortToItsOwnPagesUntilTheTokenIsRotated) {
  const std::string url(Trim(stack_.Cli({"sandbox", "url", sandbox_.id(), "8000"}).out));
  ASSERT_THAT(url, StartsWith(Format("http://8000-{}.localhost:", sandbox_.id())));
  const std::string origin = url.substr(0, url.rfind('/'));
  const std::string link = url.substr(origin.size());
  EXPECT_EQ(Visit(8000, "/").head.status, 403);
  EXPECT_EQ(Visit(8000, link + "&a=1").body, "/?a=1 None");
  EXPECT_EQ(Visit(8001, link).head.status, 403);
  EXPECT_EQ(stack_.Http("GET", sandbox_.path("/ports/8000") + link, {}, "").head.status, 401);

  const HttpClient::Reply traded = Visit(8000, link, {{{"Accept", "text/html"}}});
  EXPECT_EQ(traded.head.headers.Get("Location"), origin + "/");
  const std::string cookie(Cut(traded.head.headers.Get("Set-Cookie").value_or(""), ';').first);
  const HttpClient::Reply page = Visit(8000, "/style.css", {{{"Cookie", "own=1; " + cookie}}});
  EXPECT_EQ(page.body, "/style.css own=1");
  EXPECT_FALSE(page.head.headers.Get("Set-Cookie"));
  EXPECT_EQ(Visit(8000, "/away", {{{"Cookie", cookie}}}).head.headers.Get("Location"), "/there");

  const auto from = [&](const std::string& page_origin) {
    return Visit(8000, "/", {{{"Cookie", cookie}, {"Origin", page_origin}}}).head.status;
  };
  EXPECT_EQ(from(ReplaceAll(origin, "//8000-", "//3000-")), 200);
  EXPECT_EQ(from(ReplaceAll(origin, sandbox_.id(), "0123456789abcdef")), 403);
  EXPECT_EQ(from("null"), 403);
  sandbox_.Update(R"({"rotateToken": true})");
  EXPECT_EQ(from(origin), 403);
}

TEST_F(Previews, ForwardCarriesAnyProtocolAndItsEnd) {
  Pipe said;
  Command command = stack_.CliCommand({"sandbox", "forward", sandbox_.id(), "0:7000"});
  command.fds[1] = said.writer.get();
  Process forward(command);
  FdStream output(std::move(said.reader));
  const std::string line = ReadUntil(output, "\n");
  FdStream connection(Await(Connect(Endpoint::Parse(Cut(line, ' ').first))));
  EXPECT_EQ(ReadUntil(connection, " "), "hello ");
  Await(connection.Write("quiet"));
  connection.CloseWrite();
  EXPECT_EQ(ReadUntil(connection, "never"), "QUIET");
  forward.Kill(SIGINT);
  EXPECT_TRUE(Await(forward.Wait()).ok());
}

}  // namespace

}  // namespace bulkhead
