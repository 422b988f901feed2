// Who reaches a running sandbox, and what its pages can do to them.
#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

// It echoes each request's head, under headers that ask for all that a page could want.
constexpr const char* kGreedyServer = R"(import socket
server, held = socket.create_server(('', 8000)), []
greed = (b'Set-Cookie: a=1; dOmain =localhost; Path=/\r\nService-Worker-Allowed: /\r\n'
         b'Clear-Site-Data: "*"\r\nStrict-Transport-Security: max-age=0\r\nX-Own: kept\r\n\r\n')
while True:
    client = server.accept()[0]
    head = b''.join(iter(client.makefile('rb').readline, b'\r\n'))
    if b'websocket' in head:
        client.sendall(b'HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n' + greed + b'hello')
        held.append(client)
    else:
        client.sendall(b'HTTP/1.0 200 OK\r\n' + greed + head)
        client.close()
)";

class Access : public SandboxTest {
 protected:
  Sandbox Make(const std::string& key, const std::string& spec) {
    return FromJson<Sandbox>(stack_.Http("POST", "/v1/sandboxes", spec, key).body);
  }

  SandboxHandle Serve(const std::string& id) {
    SandboxHandle sandbox(stack_, id);
    sandbox.Fetch("PUT", "/files?path=server.py", kGreedyServer);
    sandbox.Spawn("exec python3 -S server.py");
    EXPECT_TRUE(Eventually(
        [&] { return stack_.Http("GET", sandbox.path("/ports/8000/")).head.status == 200; }));
    return sandbox;
  }

  // The reply's head and body.
  std::string Get(const std::string& target, const std::string& headers) {
    return ReadUntil(*Dial(stack_, Format("GET {} HTTP/1.0\r\n{}\r\n\r\n", target, headers)),
                     "no end");
  }

  std::unique_ptr<FdStream> Post(const std::string& target, const std::string& headers,
                                 const std::string& body) {
    return Dial(stack_, Format("POST {} HTTP/1.1\r\n{}\r\nContent-Length: {}\r\n\r\n{}", target,
                               headers, body.size(), body));
  }

  static bool Ends(Stream& connection) {
    const auto drain = [&]() -> Task<> {
      while (!(co_await connection.Read()).empty()) {
      }
    };
    return Await(Within(30s, Discard(Failure(drain()))));
  }
};

TEST_F(Access, AnIdIsOneTenantsAloneAndItsPagesHaveNoSayOverTheApisOrigin) {
  const std::string spec = R"({"idempotencyKey": "preview", "ports": {"open": true}})";
  const std::string admin = stack_.variable("BULKHEAD_API_KEY");
  const std::string rival = NewKey("rival");
  const std::string hers = Make(rival, spec).id();
  const SandboxHandle sandbox = Serve(Make(admin, spec).id());
  EXPECT_THAT(sandbox.id(), AllOf(Not(hers), Not(Sha256Hex("preview").substr(0, 24))));
  EXPECT_EQ(Make(admin, spec).id(), sandbox.id());
  stack_.Http("DELETE", "/v1/sandboxes/" + hers, "", rival);
  EXPECT_THAT(Get("/", Format("Host: 8000-{}.localhost", hers)), StartsWith("HTTP/1.1 502"));

  const std::string path =
      sandbox.path("/ports/8000/?bulkhead_token=" + sandbox.Get().access_token());
  const std::string ours = Format("Cookie: ours\r\nReferer: /ours\r\nX-API-Key: {}\r\n", admin);
  for (const std::string& reply :
       {Get(path, ours + "Authorization: Basic ours"),
        Get("/", ours + Format("E2b-Sandbox-Id: {}\r\nE2b-Sandbox-Port: 8000", sandbox.id())),
        ReadUntil(*Dial(stack_, Format("GET {} HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", path)),
                  "hello")}) {
    EXPECT_THAT(reply,
                AllOf(HasSubstr("X-Own: kept"), HasSubstr("Content-Security-Policy: sandbox "),
                      Not(HasSubstr("allow-same-origin"))));
    for (const std::string& word : std::vector<std::string>{
             "ours", admin, "Set-Cookie", "Service-Worker", "Clear-Site", "Strict-Transport"}) {
      EXPECT_THAT(reply, Not(HasSubstr(word)));
    }
  }
  EXPECT_THAT(Get("/", Format("Host: 8000-{}.localhost\r\nCookie: its own", sandbox.id())),
              AllOf(HasSubstr("Set-Cookie: a=1; Path=/\r\n"), HasSubstr("Cookie: its own"),
                    Not(HasSubstr("Clear-Site")), Not(HasSubstr("Content-Security-Policy"))));
  for (const std::string& reply :
       {Get(sandbox.path("/files?path=server.py"), "{}"),
        Get("/files?path=server.py", Format("E2b-Sandbox-Id: {}\r\nX-Access-Token: {}",
                                            sandbox.id(), sandbox.Get().agent_token()))}) {
    EXPECT_THAT(reply, AllOf(HasSubstr("nosniff"), HasSubstr("Content-Security-Policy: sandbox;")));
  }

  const std::string snapshot = sandbox.Save().id();
  EXPECT_THAT(stack_.Cli({"sandbox", "create", "--template", "data", "--snapshot", snapshot}).err,
              HasSubstr("brings its own template, base"));
  EXPECT_EQ(stack_.Cli({"sandbox", "create", "--template", "base", "--snapshot", snapshot}).err,
            "");
}

TEST_F(Access, RevokingAKeyEndsWhatItHasUnderWayInEveryProtocol) {
  const std::string key = NewKey("default");
  const Sandbox seen = Make(key, R"({"metadata": {"createdBy": "mcp"}})");
  const SandboxHandle sandbox = Serve(seen.id());
  const std::string bearer = "Authorization: Bearer " + key;
  const auto upgrade = [&](const std::string& token) {
    auto socket = Dial(stack_, Format("GET {}{} HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
                                      sandbox.path("/ports/8000/?bulkhead_token="), token));
    EXPECT_THAT(ReadUntil(*socket, "hello"), StartsWith("HTTP/1.1 101"));
    return socket;
  };
  const auto begun = [&](std::unique_ptr<FdStream> connection) {
    EXPECT_THAT(ReadUntil(*connection, "\r\n\r\n"), StartsWith("HTTP/1.1 200"));
    return connection;
  };
  const std::string process = sandbox.Spawn("cat");
  const std::string follow = Format("GET {} HTTP/1.1\r\n", sandbox.path(process + "/output"));
  const std::string terminal =
      R"({"process": {"cmd": "cat"}, "pty": {"size": {"cols": 9, "rows": 9}}})";

  std::map<std::string, std::unique_ptr<FdStream>> its;
  its["exec"] =
      Post(sandbox.path("/exec"), bearer + "\r\nConnection: close",
           R"({"command": ["sh", "-c", "echo $$ > pid; exec sleep 999"], "timeoutMs": 240000})");
  its["output"] = begun(Dial(stack_, follow + bearer + "\r\n\r\n"));
  its["WebSocket"] = upgrade(seen.access_token());
  its["terminal"] = begun(Post(
      "/process.Process/Start",
      Format("Content-Type: application/connect+json\r\nE2b-Sandbox-Id: {}\r\nX-Access-Token: {}",
             seen.id(), seen.agent_token()),
      std::string(4, '\0') + static_cast<char>(terminal.size()) + terminal));
  its["MCP"] = begun(Post("/mcp", bearer,
                          Format(R"({{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
      "params": {{"name": "run_code", "arguments": {{"sandbox_id": "{}", "language": "bash",
      "code": "touch cell; sleep 999", "timeout_seconds": 240}}}}}})",
                                 seen.id())));
  const auto others_output = begun(Dial(stack_, follow + "{}\r\n\r\n"));
  const auto others_socket = upgrade(sandbox.Get().access_token());
  sandbox.Sh("until [ -s pid -a -e cell ]; do sleep 0.1; done");

  stack_.Http("DELETE", Format("/v1/keys/{}", Split(key, '_').at(1)));
  for (const auto& [name, connection] : its) ASSERT_TRUE(Ends(*connection)) << name;
  sandbox.Sh("while [ -e /proc/$(cat pid) ]; do sleep 0.1; done");
  sandbox.Fetch("POST", process + "/stdin", "still here");
  EXPECT_THAT(ReadUntil(*others_output, "still here"), HasSubstr("still here"));

  sandbox.Update(R"({"rotateToken": true})");
  EXPECT_TRUE(Ends(*others_socket));
}

}  // namespace
}  // namespace bulkhead
