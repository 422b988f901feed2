#include "worker/builds/step_inputs.h"

#include <sys/stat.h>

#include "base/async/offload.h"
#include "base/http/message.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {

std::string_view AddSourceScript();

namespace {

using FilesKind = recipe::Files::Kind;

std::string NameOfDownload(std::string_view url) {
  const std::string_view place = url.substr(url.find("//") + 2);
  const std::string_view path = Cut(place.substr(0, place.find_first_of("?#")), '/').second;
  const std::string name = Path(PercentDecode(path)).filename();
  const bool is_usable =
      !name.empty() && name != "." && name != ".." && name.find('\0') == name.npos;
  return is_usable ? ToValidUtf8(name) : "download";
}

// Tar decides. This only spares most files the machine that it takes to ask.
std::vector<Path> PossibleArchives(const FileTree& tree, const guest::Sources& sources) {
  static constexpr std::array<std::string_view, 4> kCompressed = {"\x1f\x8b", "BZh",
                                                                  "\xfd"
                                                                  "7zXZ",
                                                                  "\x28\xb5\x2f\xfd"};
  std::vector<Path> archives;
  FileSelection selection = SelectSources(tree, sources);
  while (const std::optional<SelectedFile> file = selection.Next()) {
    if (!file->alone || !S_ISREG(file->facts.mode)) continue;
    const std::string head = tree.Read(file->path, 0, std::min<uint64_t>(file->facts.size, 262));
    if (head.ends_with("ustar") || file->name.extension() == ".tar" ||
        std::ranges::any_of(kCompressed,
                            [&](std::string_view magic) { return head.starts_with(magic); }))
      archives.push_back(file->path);
  }
  return archives;
}

}  // namespace

Task<std::string> StepInputs::Identity(const recipe::Step& step) {
  std::string identity;
  for (const recipe::Files* files : step.AllFiles()) {
    const std::string own = co_await Identity(step, *files);
    identity += Format("{} {} {}:{}", files->unpacks, files->keeps_git_folder, own.size(), own);
  }
  co_return identity;
}

Task<std::string> StepInputs::Identity(const recipe::Step& step, const recipe::Files& files) {
  const std::string sources = ToCanonicalBinary(files.sources);
  if (files.kind == FilesKind::kGiven) co_return ToCanonicalBinary(files.given);
  if (files.kind == FilesKind::kStage)
    co_return Join(stages_.at(files.stage).layer_ids, " ") + sources;
  if (files.kind == FilesKind::kContext)
    co_return co_await DigestOf(co_await site_.Read(step.instruction.upload(), files.sources));
  if (!files.checksum.empty()) co_return files.checksum + sources;
  co_await FetchRemote(files);
  co_return co_await DigestOf(ReadSpool(spools_[&files].at(0)));
}

Task<> StepInputs::Fetch(std::span<const recipe::Step> steps) {
  std::set<const recipe::Stage*> stages;
  for (const recipe::Step& step : steps) {
    for (const recipe::Files* files : step.AllFiles()) {
      if (files->stage) stages.insert(files->stage);
      if (files->is_remote())
        co_await WithInstructionInError(step.instruction, FetchRemote(*files));
      if (files->kind == FilesKind::kContext && files->unpacks)
        co_await WithInstructionInError(step.instruction, UnpackArchives(step, *files));
    }
  }
  helper_.reset();
  for (const recipe::Stage* stage : stages) co_await FetchFromStage(*stage, steps);
}

Task<std::vector<EntrySource>> StepInputs::Open(const recipe::Step& step,
                                                const recipe::Files& files) {
  std::vector<EntrySource> sources;
  if (files.kind == FilesKind::kGiven) {
    guest::Entry entry = files.given;
    entry.set_modified_at(WallNow().time_since_epoch() / 1s);
    sources.push_back(OneEntry(std::move(entry)));
  }
  if (files.kind == FilesKind::kContext) {
    const EntryReader::Filter is_plain = [archives = archives_[&files]](const SelectedFile& file) {
      return !file.alone || !archives.contains(file.path);
    };
    sources.push_back(co_await site_.Read(step.instruction.upload(), files.sources, is_plain));
  }
  for (const Path& spool : spools_[&files]) sources.push_back(ReadSpool(spool));
  co_return sources;
}

Task<> StepInputs::FetchRemote(const recipe::Files& files) {
  if (spools_.contains(&files)) co_return;
  const std::string& address = files.sources.patterns(0);
  std::vector<std::string> arguments = {"clone", address, files.checksum,
                                        Format("{}", files.keeps_git_folder)};
  if (files.kind == FilesKind::kDownload)
    arguments = {"download", address, files.checksum, Format("{}", files.unpacks),
                 NameOfDownload(address)};
  co_await RunInHelper(files, std::move(arguments));
}

// In a guest, since the host is to run no decompressor on what it is sent.
Task<> StepInputs::UnpackArchives(const recipe::Step& step, const recipe::Files& files) {
  const std::string& upload = step.instruction.upload();
  const std::shared_ptr<const FileTree> tree = co_await site_.Context(upload);
  const std::vector<Path> archives = co_await Offload(
      [tree, sources = files.sources] { return PossibleArchives(*tree, sources); });
  for (const Path& archive : archives) {
    if (!archives_[&files].insert(archive).second) continue;
    const EntryReader::Filter is_it = [archive](const SelectedFile& file) {
      return file.alone && file.path == archive;
    };
    BuildMachine& helper = *co_await Helper();
    co_await helper.CopyIn(co_await site_.Read(upload, files.sources, is_it), CopyTo("/add/in/"));
    co_await RunInHelper(files, std::vector<std::string>(1, "unpack"));
  }
}

Task<> StepInputs::FetchFromStage(const recipe::Stage& stage, std::span<const recipe::Step> steps) {
  BuildMachine machine = co_await BuildMachine::Open(site_, stages_.at(&stage), /*online=*/false);
  for (const recipe::Step& step : steps) {
    for (const recipe::Files* files : step.AllFiles()) {
      if (files->stage != &stage) continue;
      Path spool =
          co_await WithInstructionInError(step.instruction, machine.CopyOut(files->sources));
      spools_[files].push_back(std::move(spool));
    }
  }
}

Task<BuildMachine*> StepInputs::Helper() {
  if (!helper_) helper_.emplace(co_await BuildMachine::OpenHelper(site_, "/add", /*online=*/true));
  co_return &*helper_;
}

Task<> StepInputs::RunInHelper(const recipe::Files& files, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"bash", "-c", std::string(AddSourceScript()), "add"});
  BuildMachine& helper = *co_await Helper();
  co_await helper.Run(arguments);
  guest::Sources result = SourceAt("/add/out/*");
  *result.mutable_excludes() = files.sources.excludes();
  Path spool = co_await helper.CopyOut(std::move(result));
  spools_[&files].push_back(std::move(spool));
}

}  // namespace bulkhead
