#include "base/async/combinators.h"
#include "base/io/stop_signals.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/listing.h"
#include "cli/commands/template_options.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"
#include "templates/builds.h"

namespace bulkhead {
namespace {

struct TemplateBuildOptions {
  std::string name;
  TemplateOptions spec;
  bool json = false;
};

struct TemplateNameOptions {
  std::string name;
  std::vector<std::string> tags;
  bool json = false;
};

std::string TemplatePath(const std::string& name) { return "/v1/templates/" + PercentEncode(name); }

std::string ShortVersion(const std::string& version) {
  return version.empty() ? "built in" : version.substr(0, 12);
}

Task<TemplateBuild> FollowBuild(ApiClient& api, const std::string& path) {
  bool mid_line = false;
  WaitNotice notice("a worker to begin the build");
  co_await api.ReadEvents(path + "/logs", [&](const ServerEvent& event) {
    if (event.type != "step" && event.type != "output") return;
    notice.Withdraw();
    const auto news = FromJson<BuildNews>(event.data, UnknownFields::kKeep);
    const std::string text =
        news.step() > 0 ? Format("{}{}\n", mid_line ? "\n" : "", Heading(news)) : news.text();
    PrintToStderr(text);
    if (!text.empty()) mid_line = !text.ends_with('\n');
  });
  if (mid_line) PrintToStderr("\n");
  co_return co_await api.Call<TemplateBuild>("GET", path + "?wait=60");
}

// An interrupted command takes its build with it.
Task<int> BuildTemplateCommand(const TemplateBuildOptions& options) {
  ApiClient api(RequireApi());
  const TemplateBuildSpec spec = co_await options.spec.ToSpec(options.name, api);
  StopSignals signals;
  const auto started = co_await WaitFor(
      "the server",
      api.Call<TemplateBuild>("POST", TemplatePath(options.name) + "/builds", ToJson(spec)));
  const std::string path = "/v1/builds/" + started.id();
  std::optional<TemplateBuild> build;
  std::optional<int> signal;
  co_await Race(StoreResult(FollowBuild(api, path), build), StoreResult(signals.Next(), signal));
  if (!build) {
    co_await Within(2s, Failure(api.Call<TemplateBuild>("POST", path + "/cancel")));
    co_return 128 + *signal;
  }
  if (options.json) Print(ToJson(*build) + '\n');
  if (build->state() != TemplateBuild::SUCCEEDED) {
    Complain(build->error());
    co_return 1;
  }
  PrintToStderr(Format("Ready. Give --template {} to `run` or `sandbox create`.\n", options.name));
  if (!options.json)
    Print(Format("{}{}{}\n", build->name(), build->version().empty() ? "" : "@", build->version()));
  co_return 0;
}

Task<Listed> ListTemplates(const TemplateNameOptions&) {
  const auto list = co_await Ask<TemplateList>("GET", "/v1/templates");
  std::vector<std::vector<std::string>> rows = {{"NAME", "TAGS", "VERSION", "BUILT"}};
  for (const Template& each : list.templates()) {
    for (const TemplateVersion& version : each.versions()) {
      rows.push_back({each.name(), Join(version.tags(), ","), ShortVersion(version.version()),
                      version.has_created_at() ? Age(FromTimestamp(version.created_at())) : ""});
    }
  }
  co_return Listed{ToJson(list), rows};
}

std::string DescribeVersion(const std::string& name, const TemplateVersion& version) {
  const TemplateSettings& settings = version.settings();
  const auto size = [](uint32_t mib) {
    return mib > 0 ? Format("{} MiB", mib) : "the worker's default";
  };
  const auto command = [](const auto& words) {
    std::vector<std::string> quoted;
    std::ranges::transform(words, std::back_inserter(quoted), ShellQuote);
    return Join(quoted, " ");
  };
  std::vector<std::vector<std::string>> rows = {
      {"name", name},
      {"tags", Join(version.tags(), ", ")},
      {"version", version.version()},
      {"vcpus", std::to_string(std::max(settings.vcpus(), 1U))},
      {"memory", size(settings.memory_mib())},
      {"disk", size(settings.disk_mib())},
      {"user", settings.user()},
      {"workdir", settings.workdir()},
      {"preload", Join(settings.preload(), ", ")},
      {"entrypoint", command(settings.image().entrypoint())},
      {"cmd", command(settings.image().cmd())},
      {"ports", Join(settings.image().exposed_ports(), ", ")},
      {"start", command(settings.start_command())},
      {"ready", command(settings.ready_command())}};
  for (const auto& [variable, value] :
       std::map<std::string, std::string>(settings.env().begin(), settings.env().end()))
    rows.push_back({"env", Format("{}={}", variable, value)});
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  return Table(rows);
}

Task<int> ShowTemplateCommand(const TemplateNameOptions& options) {
  const auto shown = co_await Ask<Template>("GET", TemplatePath(options.name));
  std::vector<std::string> versions;
  for (const TemplateVersion& version : shown.versions())
    versions.push_back(DescribeVersion(shown.name(), version));
  Print(options.json ? ToJson(shown) + '\n' : Join(versions, "\n"));
  co_return 0;
}

Task<int> TagTemplateCommand(const TemplateNameOptions& options) {
  if (options.tags.empty())
    Fail(Code::kInvalidArgument, "give a TAG to point at it, such as latest");
  TagRequest request;
  for (const std::string& tag : options.tags) request.add_tags(ToValidUtf8(tag));
  const auto tagged =
      co_await Ask<Template>("POST", TemplatePath(options.name) + "/tags", ToJson(request));
  const TemplateVersion& version = tagged.versions().at(0);
  PrintToStderr(Format("{}@{} is now {}.\n", tagged.name(), ShortVersion(version.version()),
                       Join(version.tags(), ", ")));
  co_return 0;
}

Task<int> ShareTemplateCommand(const TemplateNameOptions& options) {
  const auto shared =
      co_await Ask<Template>("POST", TemplatePath(options.name) + "/share", "", "it to be copied");
  PrintToStderr(
      Format("Every tenant now has {}, unless it has its own of that name.\n", shared.name()));
  co_return 0;
}

Task<int> UnshareTemplateCommand(const TemplateNameOptions& options) {
  const auto shared = co_await Ask<Template>("DELETE", TemplatePath(options.name) + "/share");
  PrintToStderr(Format("{} is no longer shared. Sandboxes that use it keep it.\n", shared.name()));
  co_return 0;
}

Task<int> RemoveTemplateCommand(const TemplateNameOptions& options) {
  co_await Ask<Template>("DELETE", TemplatePath(options.name));
  PrintToStderr(Format("Removed {}. Sandboxes that use it keep their version.\n", options.name));
  co_return 0;
}

}  // namespace

void AddTemplateCommands(Subcommand root) {
  Subcommand group = root.Add("template", "Build and manage the environments that code runs in");
  Subcommand build =
      group.Add("build", "Build a version from a Dockerfile, or from lists of packages");
  TemplateBuildOptions& building = build.Runs(BuildTemplateCommand);
  build.Required("NAME", building.name, "NAME or NAME:TAG").Names(Referent::kTemplate);
  building.spec.AddTo(build);
  build.Flag("--json", building.json, "Print the finished build as JSON");
  build.Example({"scraper", "--apt", "poppler-utils", "--pip", "httpx,lxml"});
  build.Example({"ready", "--snapshot", "SNAPSHOT"});
  build.Example({"app:v2", "./app", "--tag", "latest"});

  Subcommand list = group.Add("list", "List the templates and their tags");
  list.Flag("--json", Lists<TemplateNameOptions, ListTemplates>(list).json, "Print JSON");

  constexpr const char* kReference = "NAME, NAME:TAG or NAME@VERSION";
  Subcommand show = group.Add("show", "Show a template's versions and settings");
  TemplateNameOptions& showing = show.Runs(ShowTemplateCommand);
  show.Required("TEMPLATE", showing.name, kReference).Names(Referent::kTemplate);
  show.Flag("--json", showing.json, "Print JSON");

  Subcommand tag = group.Add("tag", "Point tags at a version");
  TemplateNameOptions& tagging = tag.Runs(TagTemplateCommand);
  tag.Required("TEMPLATE", tagging.name, kReference).Names(Referent::kTemplate);
  tag.Option("tags", tagging.tags, "TAG...", "Such as `latest`, to go back to an earlier version");
  tag.Example({"app:v1", "latest"});

  Subcommand share = group.Add("share", "As an admin, give every tenant a copy of a version");
  share.Required("TEMPLATE", share.Runs(ShareTemplateCommand).name, kReference)
      .Names(Referent::kTemplate);
  share.Note("The copy is not encrypted. To pass on a later build, share it again.");
  Subcommand unshare = group.Add("unshare", "Stop sharing a template");
  unshare.Required("TEMPLATE", unshare.Runs(UnshareTemplateCommand).name, "Its name")
      .Names(Referent::kTemplate);

  Subcommand remove = group.Add("rm", "Remove a template, or one of its tags");
  remove.Required("TEMPLATE", remove.Runs(RemoveTemplateCommand).name, kReference)
      .Names(Referent::kTemplate);
}

}  // namespace bulkhead
