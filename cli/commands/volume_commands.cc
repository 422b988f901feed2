#include "base/bytes.h"
#include "base/text/text.h"
#include "cli/arguments.h"
#include "cli/commands/commands.h"
#include "cli/commands/listing.h"
#include "cli/commands/sandbox_commands.h"
#include "cli/commands/volume_options.h"
#include "cli/commands/volume_upload.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/waiting.h"

namespace bulkhead {
namespace {

struct VolumeArguments {
  std::string first;
  std::string second;
  bool recursive = false;
  bool json = false;
};

std::string VolumePath(std::string_view name) { return "/v1/volumes/" + PercentEncode(name); }

RemoteFiles FilesOfVersion(const VolumeMount& volume) {
  return RemoteFiles(VolumePath(volume.name()),
                     volume.version() > 0 ? Format("&version={}", volume.version()) : "");
}

// "VOLUME:PATH", or the two as separate arguments.
std::pair<VolumeMount, Path> PlaceInVolume(const VolumeArguments& arguments) {
  const auto [name, path] = Cut(arguments.first, ':');
  if (!path.empty() && !arguments.second.empty())
    Fail(Code::kInvalidArgument, "the path is given twice");
  return {ParseVolumeName(name), path.empty() ? arguments.second : path};
}

std::string InMebibytes(double bytes) { return Format("{:.1f} MiB", bytes / 1_MiB); }

Task<int> CreateVolumeCommand(const VolumeArguments& arguments) {
  VolumeSpec spec;
  spec.set_name(TextArgument(arguments.first));
  const auto volume = co_await Ask<Volume>("POST", "/v1/volumes", ToJson(spec));
  Print((arguments.json ? ToJson(volume) : volume.name()) + '\n');
  co_return 0;
}

Task<Listed> ListVolumes(const VolumeArguments&) {
  const auto list = co_await Ask<VolumeList>("GET", "/v1/volumes");
  std::vector<std::vector<std::string>> rows = {{"NAME", "VERSION", "SIZE", "ENTRIES", "CHANGED"}};
  for (const Volume& volume : list.volumes()) {
    const VolumeVersion& latest = volume.latest();
    rows.push_back({volume.name(), std::to_string(latest.version()),
                    InMebibytes(latest.size_bytes()), std::to_string(latest.entries()),
                    Age(FromTimestamp(latest.created_at()))});
  }
  co_return Listed{ToJson(list), rows};
}

Task<int> DeleteVolumeCommand(const VolumeArguments& arguments) {
  co_await Ask<Volume>("DELETE", VolumePath(arguments.first));
  co_return 0;
}

Task<int> VolumeLsCommand(const VolumeArguments& arguments) {
  const auto [volume, path] = PlaceInVolume(arguments);
  const WaitNotice notice("the server");
  co_await FilesOfVersion(volume).PrintList("/" / path, arguments.recursive, arguments.json);
  co_return 0;
}

Task<int> VolumeCopyCommand(const VolumeArguments& arguments) {
  const auto from = RemotePlace(arguments.first);
  const auto to = RemotePlace(arguments.second);
  if (from.has_value() == to.has_value())
    Fail(Code::kInvalidArgument,
         "one side, and only one, must be VOLUME:PATH; write a local name with a colon as ./NAME");
  VolumeMount volume = ParseVolumeName((to ? to : from)->first);
  const auto latest = (co_await Ask<Volume>("GET", VolumePath(volume.name()))).latest();
  if (from && volume.version() == 0)
    volume.set_version(latest.version());  // Whoever writes meanwhile.
  RemoteFiles files = FilesOfVersion(volume);
  const WaitNotice notice("the files to be copied");
  if (to) {
    const Path remote = co_await files.PlaceFor(arguments.first, to->second);
    co_await UploadToVolume(files, std::filesystem::canonical(arguments.first), remote);
  } else {
    co_await files.CopyOut(from->second, arguments.second, /*keep_times=*/true);
  }
  co_return 0;
}

Task<int> VolumeRemoveCommand(const VolumeArguments& arguments) {
  const auto [volume, path] = PlaceInVolume(arguments);
  if (path.empty())
    Fail(Code::kInvalidArgument,
         "name a path, as in data:old.csv; `bulkhead volume delete` deletes a whole volume");
  const WaitNotice notice("the server");
  co_await FilesOfVersion(volume).Remove(path, arguments.recursive);
  co_return 0;
}

void PrintVersions(const VolumeVersionList& list, bool json) {
  std::vector<std::vector<std::string>> rows = {
      {"VERSION", "MADE", "SIZE", "ADDED", "CONFLICTS", "CAUSE"}};
  for (const VolumeVersion& each : list.versions()) {
    rows.push_back({std::to_string(each.version()), Age(FromTimestamp(each.created_at())),
                    InMebibytes(each.size_bytes()), InMebibytes(each.stored_bytes()),
                    std::to_string(each.conflicts_size()), each.cause()});
  }
  Print(json ? ToJson(list) + '\n' : Table(rows));
}

Task<int> VolumeHistoryCommand(const VolumeArguments& arguments) {
  PrintVersions(co_await Ask<VolumeVersionList>("GET", VolumePath(arguments.first) + "/versions"),
                arguments.json);
  co_return 0;
}

Task<int> PruneVolumeCommand(const VolumeArguments& arguments) {
  PrintVersions(
      co_await Ask<VolumeVersionList>("DELETE", VolumePath(arguments.first) + "/versions"), false);
  co_return 0;
}

Task<int> RestoreVolumeCommand(const VolumeArguments& arguments) {
  VolumeRestoreRequest request;
  request.set_version(ParseVolumeName('@' + arguments.second).version());
  const auto volume =
      co_await Ask<Volume>("POST", VolumePath(arguments.first) + "/restore", ToJson(request));
  Print(Format("{}@{}\n", volume.name(), volume.latest().version()));
  co_return 0;
}

Task<int> SaveVolumesCommand(const VolumeArguments& arguments) {
  const auto sandbox = co_await Ask<Sandbox>("POST", SandboxPath(arguments.first) + "/volumes/save",
                                             "", "its writes to be saved");
  for (const VolumeSave& save : sandbox.volume_saves()) {
    if (save.version() > 0) Print(Format("{}@{}\n", save.name(), save.version()));
  }
  ExplainSaves(sandbox.volume_saves());
  co_return 0;
}

}  // namespace

void AddVolumeCommands(Subcommand root) {
  Subcommand volume = root.Add("volume", "Keep files that outlive sandboxes, and share them");
  const auto add = [&](const char* name, const char* help, Task<int> (*run)(const VolumeArguments&),
                       const char* placeholder = "VOLUME", const char* meaning = "Its name") {
    Subcommand command = volume.Add(name, help);
    VolumeArguments& arguments = command.Runs(run);
    if (placeholder) command.Required(placeholder, arguments.first, meaning);
    return std::pair<Subcommand, VolumeArguments&>(command, arguments);
  };
  const auto create = add("create", "Make an empty volume", CreateVolumeCommand);
  Subcommand list = volume.Add("list", "List volumes");
  list.Flag("--json", Lists<VolumeArguments, ListVolumes>(list).json, "Print JSON");
  add("delete", "Delete a volume, with all its versions", DeleteVolumeCommand);

  auto ls =
      add("ls", "List a folder in a volume", VolumeLsCommand, "PLACE", "VOLUME, or VOLUME:PATH");
  ls.first.Option("path", ls.second.second, "PATH", "The folder, if PLACE has none");
  ls.first.Flag("-r,--recursive", ls.second.recursive, "And all below it");
  auto [copy, ends] =
      add("cp", "Copy a file or a folder into a volume, or out of it", VolumeCopyCommand, nullptr);
  copy.Required("FROM", ends.first, "PATH or VOLUME:PATH").Names(Referent::kFile);
  copy.Required("TO", ends.second, "The other of the two").Names(Referent::kFile);
  copy.Example({"./images", "data:"});
  copy.Example({"data@3:images", "."});
  copy.Note("VOLUME@N is one of its versions.");
  auto [remove, unwanted] =
      add("rm", "Remove a file or folder in a volume", VolumeRemoveCommand, "PLACE", "VOLUME:PATH");
  remove.Option("path", unwanted.second, "PATH", "The path, if PLACE has none");
  remove.Flag("-r,--recursive", unwanted.recursive, "With all that is in it");

  const auto history = add("history", "List a volume's versions", VolumeHistoryCommand);
  auto [restore, wanted] =
      add("restore", "Make an earlier version the latest", RestoreVolumeCommand);
  restore.Required("VERSION", wanted.second, "Its number");
  add("prune", "Remove a volume's earlier versions, to free their space", PruneVolumeCommand);
  auto [save, whose] =
      add("save", "Save a sandbox's writes to its volumes now", SaveVolumesCommand, nullptr);
  save.Required("SANDBOX", whose.first, "The sandbox's id").Names(Referent::kSandbox);
  for (auto [command, arguments] : {create, ls, history})
    command.Flag("--json", arguments.json, "Print JSON");
}

}  // namespace bulkhead
