
#include "base/bytes.h"
#include "base/io/relative_path.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/arguments.h"
#include "cli/commands/job_output.h"
#include "cli/commands/sandbox_commands.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "schemas/interpreter.pb.h"

namespace bulkhead {
namespace {

struct EvalOptions {
  std::string id;
  std::optional<std::string> code;
  std::string language;
  std::string context;
  std::vector<std::string> variables;
  std::optional<double> timeout;
  std::string folder = ".";
  bool restart = false;
  bool json = false;
};

Cell CellFrom(const EvalOptions& options) {
  Cell cell;
  cell.set_code(options.code ? TextArgument(*options.code) : ReadTextInput("-", 1_MiB));
  cell.set_language(ToValidUtf8(options.language));
  cell.set_context_id(ToValidUtf8(options.context));
  SetPairs("--env", options.variables, *cell.mutable_env());
  if (options.timeout) cell.set_timeout_ms(TimeoutMilliseconds(*options.timeout));
  return cell;
}

// Shows a cell as a notebook would, with its pictures in files.
class CellViewer {
 public:
  explicit CellViewer(Path folder) : folder_(std::move(folder)) {}

  void Show(const CellEvent& event) {
    if (event.has_count()) count_ = event.count();
    Print(event.stdout());
    PrintToStderr(event.stderr());
    if (event.has_display()) Show(event.display());
    if (!event.has_error()) return;
    PrintToStderr(Format("{}\n", Trim(event.error().traceback())));
    exit_code_ = event.error().name() == "TimedOut" ? kTimedOutCode : 1;
  }

  int exit_code() const { return exit_code_; }

 private:
  void Show(const Display& display) {
    const auto& formats = display.formats();
    for (const std::string kind : {"png", "jpeg"}) {
      if (!formats.contains("image/" + kind)) continue;
      const std::string name = Format("cell-{}-{}.{}", count_, ++pictures_, kind);
      WriteFileBelow(folder_, name, FromBase64(formats.at("image/" + kind)).value_or(""), 0666);
      return Complain("saved " + Quote((folder_ / name).lexically_normal().native()));
    }
    if (formats.contains("text/plain")) Print(formats.at("text/plain") + '\n');
  }

  Path folder_;
  uint32_t count_ = 0;
  int pictures_ = 0;
  int exit_code_ = 0;
};

// If this command is interrupted, its connection closes, and that interrupts the cell.
Task<int> StreamCell(ApiClient& api, const EvalOptions& options, const Cell& cell) {
  WaitNotice notice("the interpreter");
  const auto reply =
      co_await api.Post(SandboxPath(options.id) + "/cells?stream=true", ToJson(cell));
  if (reply->head.status != 200)
    FailAsReplied(reply->head.status, co_await reply->reader.ReadWholeBody(1_MiB));
  CellViewer viewer(options.folder);
  ServerEventDecoder decoder;
  for (std::string bytes; !(bytes = co_await reply->reader.ReadBody()).empty();) {
    decoder.Feed(bytes);
    while (const std::optional<ServerEvent> event = decoder.Next()) {
      if (event->type == "error") FailAsReplied(500, event->data);
      if (event->type != "cell") continue;
      notice.Withdraw();
      viewer.Show(FromJson<CellEvent>(event->data, UnknownFields::kKeep));
    }
  }
  co_return viewer.exit_code();
}

Task<int> EvalCommand(const EvalOptions& options) {
  const Cell cell = CellFrom(options);
  const std::string sandbox = SandboxPath(options.id);
  ApiClient api(RequireApi());
  if (options.restart) {
    // A language's name is the id of its default context.
    const std::string& id = options.context.empty() ? options.language : options.context;
    co_await Ask<Context>(
        "POST",
        Format("{}/contexts/{}/restart", sandbox, PercentEncode(id.empty() ? "python" : id)), "",
        "the interpreter to restart");
  }
  if (!options.json) co_return co_await StreamCell(api, options, cell);
  const auto execution = co_await WaitFor(
      "the code to finish", api.Call<CellResult>("POST", sandbox + "/cells", ToJson(cell)));
  Print(ToJson(execution) + '\n');
  if (!execution.has_error()) co_return 0;
  co_return execution.error().name() == "TimedOut" ? kTimedOutCode : 1;
}

}  // namespace

void AddSandboxCellCommands(Subcommand sandbox) {
  Subcommand eval = sandbox.Add("eval", "Run code in its interpreter, which keeps its variables");
  EvalOptions& options = eval.Runs(EvalCommand, kCouldNotRun);
  eval.Required("SANDBOX", options.id, "The sandbox's id").Names(Referent::kSandbox);
  eval.Option("code", options.code, "CODE", "The code (default: standard input)");
  eval.Option("--lang", options.language, "LANGUAGE",
              "python (default), javascript, typescript, bash, r or java")
      .Offers({"python", "javascript", "typescript", "bash", "r", "java"});
  eval.Option("--context", options.context, "ID", "Use this context, not the language's default");
  eval.Option("-e,--env", options.variables, "NAME=VALUE", "Set a variable for this code only");
  eval.Option("--timeout", options.timeout, "SECONDS", "Interrupt it after this long");
  eval.Option("-o,--output-dir", options.folder, "DIR", "Where plots go (default: here)")
      .Names(Referent::kFolder);
  eval.Flag("--restart", options.restart, "First restart the context, which loses its variables");
  eval.Flag("--json", options.json, "Print all that it gave as JSON");
  eval.Example({"SANDBOX", "x = 6 * 7; x"});
  eval.Note("Python needs IPython, which the template `data` has.");
}

}  // namespace bulkhead
