#include "api/listing.h"
#include "api/native/routes.h"
#include "base/text/utf8.h"
#include "schemas/workspace.pb.h"

namespace bulkhead {
namespace {

VolumeKey VolumeInPath(const Call& call) {
  return VolumeClient::KeyFor(call.caller.tenant, call.http.captures.at("name"));
}

VolumeFiles FilesOfVolume(const Call& call) {
  return call.system.volumes.Files(VolumeInPath(call), call.SmallNumber("version").value_or(0),
                                   call.http.memory());
}

FileAttributeChange AttributesInQuery(const Call& call) {
  return {call.FileMode(), call.SmallNumber("uid"), call.SmallNumber("gid"),
          call.SmallNumber("modifiedAt")};
}

FileInfo InfoOf(const VolumeFile& file) {
  const mode_t mode = file.inode.mode;
  FileInfo info;
  info.set_path(ToValidUtf8(file.path));
  info.set_type(S_ISREG(mode)   ? FileInfo::FILE
                : S_ISDIR(mode) ? FileInfo::DIRECTORY
                : S_ISLNK(mode) ? FileInfo::SYMLINK
                                : FileInfo::OTHER);
  info.set_size(S_ISDIR(mode) ? 0 : static_cast<double>(file.inode.size));
  info.set_mode(mode & 07777);
  *info.mutable_modified_at() = file.modified_at();
  info.set_target(ToValidUtf8(file.target));
  info.set_owner(std::to_string(file.inode.uid));
  info.set_group(std::to_string(file.inode.gid));
  return info;
}

Task<HttpResponse> CreateVolume(Call& call) {
  const VolumeKey key{call.caller.tenant, VolumeName((co_await call.Body<VolumeSpec>()).name())};
  call.made = {key.name.str()};
  co_return co_await Reply(200, (co_await call.system.volumes.Create(key))->volume());
}

Task<HttpResponse> ListVolumes(Call& call) {
  VolumeList list;
  for (const StoredVolume& each : co_await call.system.volumes.catalog().List(call.caller.tenant))
    *list.add_volumes() = each->volume();
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> GetVolume(Call& call) {
  co_return co_await Reply(
      200, (co_await call.system.volumes.catalog().Get(VolumeInPath(call)))->volume());
}

Task<HttpResponse> DeleteVolume(Call& call) {
  co_return co_await Reply(200, co_await call.system.volumes.Delete(VolumeInPath(call)));
}

Task<HttpResponse> ListVolumeVersions(Call& call) {
  co_return co_await Reply(200, co_await call.system.volumes.History(VolumeInPath(call)));
}

Task<HttpResponse> PruneVolume(Call& call) {
  VolumeCatalog& catalog = call.system.volumes.catalog();
  const StoredVolume volume = co_await catalog.Get(VolumeInPath(call));
  co_await catalog.Thin(call.caller.tenant, volume.value, /*all=*/true, WallNow());
  co_return co_await ListVolumeVersions(call);
}

Task<HttpResponse> RestoreVolume(Call& call) {
  const auto request = co_await call.Body<VolumeRestoreRequest>();
  co_return co_await Reply(
      200, co_await call.system.volumes.Restore(VolumeInPath(call), request.version()));
}

Task<HttpResponse> DownloadFromVolume(Call& call) {
  co_return co_await FilesOfVolume(call).Download(call.FilePath("path"), call.Number("offset", 0));
}

Task<HttpResponse> ListInVolume(Call& call) {
  const uint32_t depth = call.Flag("recursive", false) ? call.SmallNumber("depth").value_or(0) : 1;
  VolumeFiles files = FilesOfVolume(call);
  FileList list;
  for (const VolumeFile& file : co_await files.List(call.FilePath("path"), depth))
    *list.add_entries() = InfoOf(file);
  co_return co_await Reply(200, std::move(list));
}

template <Task<VolumeFile> (*kAction)(Call&, VolumeFiles&)>
Task<HttpResponse> ActInVolume(Call& call) {
  VolumeFiles files = FilesOfVolume(call);
  co_return co_await Reply(200, InfoOf(co_await kAction(call, files)));
}

Task<VolumeFile> StatInVolume(Call& call, VolumeFiles& files) {
  return files.Stat(call.FilePath("path"));
}

Task<VolumeFile> UploadToVolume(Call& call, VolumeFiles& files) {
  return files.Upload(call.FilePath("path"), AttributesInQuery(call),
                      VolumeFiles::IfThere::kReplace, [&call] { return call.http.ReadSome(); });
}

Task<VolumeFile> UnpackInVolume(Call& call, VolumeFiles& files) {
  constexpr size_t kLargestArchive = 32_MiB;
  co_return co_await files.Unpack(call.FilePath("path"),
                                  co_await call.http.ReadBody(kLargestArchive, /*copies=*/3));
}

Task<VolumeFile> MakeFolderInVolume(Call& call, VolumeFiles& files) {
  return files.MakeFolder(call.FilePath("path"), AttributesInQuery(call),
                          VolumeFiles::IfThere::kReplace);
}

Task<VolumeFile> LinkInVolume(Call& call, VolumeFiles& files) {
  return files.MakeLink(call.FilePath("path"), call.FilePath("target"));
}

Task<VolumeFile> ChangeInVolume(Call& call, VolumeFiles& files) {
  return files.SetAttributes(call.FilePath("path"), AttributesInQuery(call));
}

Task<VolumeFile> MoveInVolume(Call& call, VolumeFiles& files) {
  const auto move = co_await call.Body<MoveRequest>();
  if (move.from().empty() || move.to().empty())
    Fail(Code::kInvalidArgument, R"(a move needs "from" and "to")");
  co_return co_await files.Move(move.from(), move.to());
}

Task<VolumeFile> RemoveFromVolume(Call& call, VolumeFiles& files) {
  return files.Remove(call.FilePath("path"), call.Flag("recursive", false));
}

}  // namespace

void AddVolumeRoutes(NativeRoutes& routes) {
  const std::string volume = "/v1/volumes/{name}";
  routes.Add("POST", "/v1/volumes", CreateVolume);
  routes.Add("GET", "/v1/volumes", Listing<ListVolumes>);
  routes.Add("GET", volume, GetVolume);
  routes.Add("DELETE", volume, DeleteVolume);
  routes.Add("GET", volume + "/versions", Listing<ListVolumeVersions>);
  routes.Add("DELETE", volume + "/versions", Listing<PruneVolume>);
  routes.Add("POST", volume + "/restore", RestoreVolume);
  routes.Add("GET", volume + "/files", DownloadFromVolume);
  routes.Add("PUT", volume + "/files", ActInVolume<UploadToVolume>);
  routes.Add("PATCH", volume + "/files", ActInVolume<ChangeInVolume>);
  routes.Add("DELETE", volume + "/files", ActInVolume<RemoveFromVolume>);
  routes.Add("GET", volume + "/files/stat", ActInVolume<StatInVolume>);
  routes.Add("GET", volume + "/files/list", ListInVolume);
  routes.Add("POST", volume + "/files/unpack", ActInVolume<UnpackInVolume>);
  routes.Add("POST", volume + "/files/mkdir", ActInVolume<MakeFolderInVolume>);
  routes.Add("POST", volume + "/files/symlink", ActInVolume<LinkInVolume>);
  routes.Add("POST", volume + "/files/move", ActInVolume<MoveInVolume>);
}

}  // namespace bulkhead
