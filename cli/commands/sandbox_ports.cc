#include "api/port_proxy.h"
#include "base/async/combinators.h"
#include "base/io/stop_signals.h"
#include "base/text/text.h"
#include "cli/api_client.h"
#include "cli/commands/sandbox_commands.h"
#include "cli/terminal/terminal.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {
namespace {

struct PortOptions {
  std::string id;
  std::string port;
  std::vector<std::string> more;
};

Task<int> PreviewCommand(const PortOptions& options) {
  const std::string path =
      Format("{}/previews/{}", SandboxPath(options.id), ParsePort(options.port));
  Print((co_await Ask<Preview>("GET", path)).url() + '\n');
  co_return 0;
}

Task<> CarryConnection(ApiClient& api, std::string path, Fd connection) {
  FdStream local(std::move(connection));
  BufferedReader from_local(local);
  std::optional<std::unique_ptr<HttpClient::Exchange>> tunnel;
  if (const auto error = co_await Failure(StoreResult(api.Tunnel(path), tunnel)))
    co_return Complain(error->what());
  co_await Failure(Splice(from_local, local, (*tunnel)->input, (*tunnel)->stream));
}

Task<> ForwardPort(ApiClient& api, const std::string& id, std::string_view mapping) {
  const auto [first, second] = Cut(mapping, ':');
  const uint16_t port = ParsePort(first == mapping ? first : second);
  Fd listener = Listen(Format("127.0.0.1:{}", first == "0" ? 0 : ParsePort(first)));
  Print(Format("{} leads to port {}\n", LocalEndpoint(listener).ToString(), port));
  return ServeConnections(
      std::move(listener), 256,
      [&api, path = Format("{}/tunnels/{}", SandboxPath(id), port)](Fd connection) {
        return CarryConnection(api, path, std::move(connection));
      });
}

Task<int> ForwardCommand(const PortOptions& options) {
  ApiClient api(RequireApi());
  co_await WaitFor("the server", api.Call<Sandbox>("GET", SandboxPath(options.id)));
  StopSignals signals;
  std::vector<Task<>> tasks = ListTasks(signals.Next(), ForwardPort(api, options.id, options.port));
  for (const std::string& mapping : options.more)
    tasks.push_back(ForwardPort(api, options.id, mapping));
  co_await Race(std::move(tasks));
  co_return 0;
}

}  // namespace

void AddSandboxPortCommands(Subcommand sandbox) {
  Subcommand url = sandbox.Add("url", "Print an address at which a browser reaches a port");
  PortOptions& preview = url.Runs(PreviewCommand);
  url.Required("SANDBOX", preview.id, "The sandbox's id").Names(Referent::kSandbox);
  url.Required("PORT", preview.port, "Where its server listens");
  url.Note("Whoever has the address can use that port, until your key is revoked.");
  url.Example({"SANDBOX", "5000"});

  Subcommand forward =
      sandbox.Add("forward", "Bring ports of a sandbox to this machine's loopback");
  PortOptions& ports = forward.Runs(ForwardCommand);
  forward.Required("SANDBOX", ports.id, "The sandbox's id").Names(Referent::kSandbox);
  forward.Required("PORT", ports.port, "PORT, or LOCAL:PORT. With a LOCAL of 0, any that is free");
  forward.Option("more", ports.more, "PORT...", "Other ports");
  forward.Example({"SANDBOX", "8080:80", "5432"});
}

}  // namespace bulkhead
