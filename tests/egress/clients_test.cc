// Real programs in a real guest, with no proxy setting. Template builds test apt, pip and npm.
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/base64.h"
#include "gateway/http/inspect.h"
#include "tests/egress/egress_test.h"

namespace bulkhead {
namespace {

class Clients : public EgressTest {
 protected:
  static std::string OnHost(std::vector<std::string> argv) {
    const ProcessOutput output =
        Await(Capture({.argv = std::move(argv), .environment = CleanEnvironment()}));
    EXPECT_TRUE(output.status.ok()) << output.err;
    return output.out;
  }

  // Git's own CGI program, behind a password.
  Task<> ServeGit(const SeenRequest& request, MockOrigin::Peer peer) const {
    if (request.header("Authorization") != "Basic " + ToBase64("robot:the real password")) {
      co_return co_await peer.stream.Write(
          MockOrigin::Response("", "WWW-Authenticate: Basic\r\n", 401));
    }
    const auto [path, query] = Cut(request.head.target, '?');
    const ProcessOutput cgi =
        co_await Capture({.argv = {"/usr/bin/git", "http-backend"},
                          .environment = {{"GIT_PROJECT_ROOT", folder_.path()},
                                          {"GIT_HTTP_EXPORT_ALL", "1"},
                                          {"REMOTE_USER", "robot"},
                                          {"REQUEST_METHOD", request.head.method},
                                          {"PATH_INFO", std::string(path)},
                                          {"QUERY_STRING", std::string(query)},
                                          {"CONTENT_TYPE", request.header("Content-Type")}}},
                         request.body);
    const size_t end = cgi.out.find("\r\n\r\n");
    co_await peer.stream.Write(
        MockOrigin::Response(cgi.out.substr(end + 4), cgi.out.substr(0, end + 2)));
  }

  std::string Output(const JobSpec& spec) {
    const Result result = stack_.Run(spec);
    EXPECT_EQ(result.exit_code(), 0) << ToJson(result);
    return result.stdout();
  }
};

TEST_F(Clients, CurlAndStrictPythonTrustTheGateway) {
  EXPECT_EQ(Output(WithEgress(Python(R"(
import ssl, subprocess, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://api.test/", context=context).status)
subprocess.run(["curl", "-sS", "-w", " %{http_version}\n", "https://api.test/", "http://api.test/"])
)"),
                              R"({"allow": [{"host": "api.test"}]})")),
            "200\nhello 2\nhello 1.1\n");
}

TEST_F(Clients, NodeFetchesWithNoProxySetting) {
  JobSpec spec;
  spec.set_language("javascript");
  spec.set_code(
      "fetch('https://api.test/').then(async r => console.log(r.status, await r.text()))");
  EXPECT_EQ(Output(WithEgress(spec, R"({"allow": [{"host": "api.test"}]})")), "200 hello\n");
}

TEST_F(Clients, GitClonesAndPushesWithAPasswordThatItNeverHas) {
  const std::string repository = folder_ / "plum.git";
  OnHost({"sh", "-ec",
          R"(git init -q -b main "$0.seed"; cd "$0.seed"; echo seeded >README; git add .
                          git -c user.name=n -c user.email=n@example.com commit -qm First
                          git clone -q --bare . "$0")",
          repository});
  origin_.handler = [this](const SeenRequest& request, MockOrigin::Peer peer) {
    return ServeGit(request, peer);
  };
  SetSecret({"git", "--host", "git.test", "--basic", "robot"}, "the real password");

  // Over a MiB, which git sends in chunks.
  const std::string contents = RandomBytes(1200_KiB);
  JobSpec spec = Bash(R"(set -e
    git clone -q https://guest:guess@git.test/plum.git && cd plum && cat README
    mv ../data . && git add data
    git -c user.name=n -c user.email=n@example.com commit -qm Second && git push -q)");
  AddFile(spec, "data", contents);
  EXPECT_EQ(Output(WithEgress(spec, R"({"allow": [{"host": "git.test", "secret": "git"}]})")),
            "seeded\n");
  EXPECT_TRUE(OnHost({"git", "-C", repository, "show", "main:data"}) == contents);
}

TEST_F(Clients, WebSocketFrameThatComesWithThe101Arrives) {
  origin_.AnswerWith(
      Format("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {}\r\n\r\n\x81\x05{}",
             gateway::WebSocketAccept("key"), "first"));
  EXPECT_EQ(Output(WithEgress(Python(R"(
import socket, ssl
tls = ssl.create_default_context().wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test")
tls.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: key\r\n\r\n")
stream = tls.makefile("rb")
while stream.readline().strip(): pass
print(stream.read(7))
)"),
                              R"({"allow": [{"host": "api.test", "websocket": true}]})")),
            "b'\\x81\\x05first'\n");
}

TEST_F(Clients, RawTcpReachesAnAddressAndTheGuestsOwnServersStillWork) {
  EXPECT_EQ(Output(WithEgress(Python(R"(
import socket
own = socket.create_server(("0.0.0.0", 8000))
for port in (80, 8000):
    with socket.create_connection(("11.0.0.2", port)) as remote:
        remote.sendall(b"GET / HTTP/1.1\r\n\r\n")
        print(remote.recv(15))
socket.create_connection(("localhost", 8000)).sendall(b"local")
print(own.accept()[0].recv(9))
)"),
                              R"({"allow": [{"cidr": "11.0.0.0/24", "ports": [80]}]})")),
            "b'HTTP/1.1 200 Mo'\nb'HTTP/1.1 403 Fo'\nb'local'\n");
}

}  // namespace
}  // namespace bulkhead
