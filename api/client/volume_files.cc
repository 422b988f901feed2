#include "api/client/volume_files.h"

#include "api/guest_content.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "templates/storage_quota.h"
#include "volumes/archive.h"

namespace bulkhead {
namespace {

constexpr size_t kLargestList = 96_MiB;
constexpr size_t kStagingMemory = 20_MiB;  // A pack, as it is built and as it is stored.

Task<VolumeFile> Describe(VolumeTree& tree, std::string path, ErofsInode inode) {
  co_return VolumeFile{'/' + path, inode,
                       S_ISLNK(inode.mode) ? co_await tree.Read(tree.ContentsOf(inode)) : ""};
}

Task<std::optional<ErofsInode>> FindUnlessRefused(VolumeTree& tree, std::string path,
                                                  VolumeFiles::IfThere if_there) {
  const std::optional<ErofsInode> there = co_await tree.Find(path);
  if (there && if_there == VolumeFiles::IfThere::kRefuse)
    Fail(Code::kConflict, "{} exists already", Quote('/' + path));
  co_return there;
}

}  // namespace

google::protobuf::Timestamp VolumeFile::modified_at() const {
  constexpr int64_t kLastSecond = 253'402'300'799;  // That JSON can have.
  google::protobuf::Timestamp time;
  time.set_seconds(std::clamp<int64_t>(inode.modified.tv_sec, 0, kLastSecond));
  time.set_nanos(static_cast<int32_t>(inode.modified.tv_nsec));
  return time;
}

ErofsInode FileAttributeChange::AppliedTo(ErofsInode inode) const {
  inode.mode = (inode.mode & S_IFMT) | (mode.value_or(inode.mode) & 07777);
  inode.uid = uid.value_or(inode.uid);
  inode.gid = gid.value_or(inode.gid);
  if (modified_seconds) inode.modified = {*modified_seconds, 0};
  return inode;
}

Task<VolumeFile> VolumeFiles::Stat(std::string path) {
  path = PathInVolume(path);
  const VolumeCatalog::Version version = co_await catalog_.Open(key_, version_);
  VolumeTree tree = TreeOf(*version);
  co_return co_await Describe(tree, path, co_await tree.Get(path));
}

Task<std::vector<VolumeFile>> VolumeFiles::List(std::string path, uint32_t depth) {
  path = PathInVolume(path);
  const VolumeCatalog::Version version = co_await catalog_.Open(key_, version_);
  VolumeTree tree = TreeOf(*version);
  const ErofsInode top = co_await tree.Get(path);
  if (!S_ISDIR(top.mode)) co_return {co_await Describe(tree, path, top)};

  std::vector<VolumeFile> files;
  size_t bytes = 0;
  const std::function<Task<>(std::string, uint32_t, uint32_t)> visit =
      [&](std::string folder, uint32_t inode, uint32_t level) -> Task<> {
    for (const auto& [name, entry] : (co_await tree.FolderAt(inode))->entries) {
      const VolumeFile file =
          co_await Describe(tree, JoinPath(folder, name), co_await tree.InodeAt(entry.inode));
      bytes += 2 * (file.path.size() + file.target.size()) + 700;
      if (bytes > kLargestList)
        Fail(Code::kTooLarge,
             "the listing is too long; ask for a folder that is further down, or for less depth");
      if (bytes > memory_.bytes()) co_await memory_.Grow(bytes + 256_KiB);
      files.push_back(file);
      if (S_ISDIR(file.inode.mode) && level != depth)
        co_await visit(JoinPath(folder, name), entry.inode, level + 1);
    }
  };
  co_await visit(path, top.number, 1);
  co_return files;
}

// A download that breaks off lacks its last chunk, so no client takes it for whole.
Task<HttpResponse> VolumeFiles::Download(std::string path, uint64_t offset) {
  constexpr size_t kPiece = 512_KiB;
  path = PathInVolume(path);
  const VolumeCatalog::Version version = co_await catalog_.Open(key_, version_);
  VolumeTree tree = TreeOf(*version);
  const VolumeFile file = co_await Describe(tree, path, co_await tree.Get(path));
  if (!S_ISREG(file.inode.mode)) {
    Fail(Code::kConflict, "{} is {}", Quote(file.path),
         S_ISDIR(file.inode.mode)   ? "a folder"
         : S_ISLNK(file.inode.mode) ? "a link to " + Quote(file.target)
                                    : "a pipe");
  }
  HttpResponse response{.head = {.headers = DownloadHeaders()}, .backlog = 2 * kPiece};
  response.stream = [version, contents = tree.ContentsOf(file.inode),
                     offset](const HttpResponse::Emit& emit) -> Task<> {
    VolumeTree source = TreeOf(*version);
    for (uint64_t at = offset; at < contents.size; at += kPiece)
      co_await emit(co_await source.Read(contents, {at, kPiece}));
  };
  co_return response;
}

Task<VolumeFile> VolumeFiles::Upload(std::string path, FileAttributeChange attributes,
                                     IfThere if_there, std::function<Task<std::string>()> read) {
  path = PathInVolume(path);
  PageRun contents;
  VolumeFile file;
  const auto stage = [&](Stager& stager, VolumeTree& latest) -> Task<> {
    co_await stager.Begin({}, co_await latest.FileAt(path));
    uint64_t size = 0;
    for (std::string part; !(part = co_await read()).empty(); size += part.size()) {
      if (memory_.bytes() < std::min(2 * (size + part.size()), kStagingMemory))
        co_await memory_.Grow(std::min(4 * (size + part.size()), kStagingMemory));
      if (size / 8_MiB != (size + part.size()) / 8_MiB)
        co_await RequireStorageRoom(store_, key_.tenant, size);
      co_await stager.Write(size, part);
    }
    contents = co_await stager.End(size);
  };
  const auto edit = [&](VolumeEditor& volume, ChunkRef staged) -> Task<> {
    ErofsInode inode = NewInode(S_IFREG | 0644);
    const std::optional<ErofsInode> there = co_await FindUnlessRefused(volume, path, if_there);
    if (there && S_ISREG(there->mode))
      inode = FileAttributeChange{there->mode, there->uid, there->gid}.AppliedTo(inode);
    contents.root = staged;
    file = {'/' + path, co_await volume.InodeAt(
                            co_await volume.Put(path, attributes.AppliedTo(inode), contents))};
  };
  co_await Commit("upload of", path, {.stage = stage, .edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::Unpack(std::string folder, std::string tar) {
  folder = PathInVolume(folder);
  Archive archive(folder);
  VolumeFile file;
  const auto edit = [&](VolumeEditor& volume, ChunkRef staged) -> Task<> {
    co_await volume.MakeFolders(folder, NewInode(S_IFDIR));
    co_await archive.Apply(volume, staged);
    file = {'/' + folder, co_await volume.Get(folder)};
  };
  co_await Commit(
      "upload of", folder,
      {.stage = std::bind_front(&Archive::Stage, &archive, std::string_view(tar)), .edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::MakeFolder(std::string path, FileAttributeChange attributes,
                                         IfThere if_there) {
  path = PathInVolume(path);
  VolumeFile file;
  const auto edit = [&](VolumeEditor& volume, ChunkRef) -> Task<> {
    const std::optional<ErofsInode> there = co_await FindUnlessRefused(volume, path, if_there);
    if (!there || !S_ISDIR(there->mode))
      co_await volume.Put(path, attributes.AppliedTo(NewInode(S_IFDIR | 0755)));
    file = {'/' + path, co_await volume.Get(path)};
  };
  co_await Commit("new folder", path, {.edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::MakeLink(std::string path, std::string target) {
  path = PathInVolume(path);
  PageRun contents;
  VolumeFile file;
  const auto stage = [&](Stager& stager, VolumeTree&) -> Task<> {
    contents = co_await stager.Add(CheckedLinkTarget(target));
  };
  const auto edit = [&](VolumeEditor& volume, ChunkRef staged) -> Task<> {
    const std::optional<ErofsInode> there = co_await volume.Find(path);
    if (there && !S_ISLNK(there->mode))
      Fail(Code::kConflict, "{} exists already", Quote('/' + path));
    contents.root = staged;
    file = {'/' + path,
            co_await volume.InodeAt(co_await volume.Put(path, NewInode(S_IFLNK | 0777), contents)),
            target};
  };
  co_await Commit("new link", path, {.stage = stage, .edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::SetAttributes(std::string path, FileAttributeChange attributes) {
  path = PathInVolume(path);
  VolumeFile file;
  const auto edit = [&](VolumeEditor& volume, ChunkRef) -> Task<> {
    file = co_await Describe(volume, path, attributes.AppliedTo(co_await volume.Get(path)));
    co_await volume.SetAttributes(file.inode.number, file.inode);
  };
  co_await Commit("change of", path, {.edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::Move(std::string from, std::string to) {
  from = PathInVolume(from);
  to = PathInVolume(to);
  VolumeFile file;
  const auto edit = [&](VolumeEditor& volume, ChunkRef) -> Task<> {
    const std::optional<ErofsInode> there = co_await volume.Find(to);
    const std::string place =
        there && S_ISDIR(there->mode) ? JoinPath(to, SplitLastName(from).second) : to;
    file = co_await Describe(volume, place, co_await volume.Get(from));
    co_await volume.Move(from, place);
  };
  co_await Commit("move of", from, {.edit = edit});
  co_return file;
}

Task<VolumeFile> VolumeFiles::Remove(std::string path, bool recursive) {
  path = PathInVolume(path);
  VolumeFile file;
  const auto edit = [&](VolumeEditor& volume, ChunkRef) -> Task<> {
    file = co_await Describe(volume, path, co_await volume.Get(path));
    if (!recursive && S_ISDIR(file.inode.mode) &&
        !(co_await volume.FolderAt(file.inode.number))->entries.empty())
      Fail(Code::kConflict, "the folder {} is not empty", Quote(file.path));
    co_await volume.Remove(path);
  };
  co_await Commit("removal of", path, {.edit = edit});
  co_return file;
}

Task<> VolumeFiles::Commit(std::string_view verb, std::string path, VolumeCatalog::Change change) {
  if (version_ != 0)
    Fail(Code::kInvalidArgument, "only the latest version can be changed; leave out `version`");
  if (change.stage) co_await RequireStorageRoom(store_, key_.tenant);
  change.cause = ToValidUtf8(Format("{} /{}", verb, path.substr(0, 200)));
  co_await catalog_.Commit(key_, std::move(change));
}

}  // namespace bulkhead
