#include <google/protobuf/util/time_util.h>

#include <nlohmann/json.hpp>

#include "api/access/gate.h"
#include "api/client/sandbox_tokens.h"
#include "api/e2b/routes.h"
#include "api/listing.h"
#include "base/json/splice.h"
#include "base/json/writer.h"
#include "schemas/e2b_control.pb.h"

namespace bulkhead::e2b {
namespace {

using ContentHandler = Task<HttpResponse> (*)(Call&, VolumeFiles&);

// Its id is its name.
VolumeKey KeyInPath(const Call& call) {
  return VolumeClient::KeyFor(call.caller.tenant, call.http.captures.at("volume"));
}

JsonValue VolumeJson(const VolumeRecord& record) {
  return {{"volumeID", record.volume().name()}, {"name", record.volume().name()}};
}

HttpResponse ReplyWithToken(int status, const Call& call, const VolumeRecord& record) {
  JsonValue volume = VolumeJson(record);
  volume["token"] = DeriveToken(record.token_seed(), call.caller);
  return HttpResponse::Json(status, WriteJson(volume));
}

Task<HttpResponse> CreateVolume(Call& call) {
  const VolumeKey key{call.caller.tenant, VolumeName((co_await call.Body<VolumeSpec>()).name())};
  call.made = {key.name.str()};
  co_return ReplyWithToken(201, call, (co_await call.system.volumes.Create(key)).value);
}

Task<HttpResponse> ListVolumes(Call& call) {
  JsonValue list = JsonValue::array();
  for (const StoredVolume& each : co_await call.system.volumes.catalog().List(call.caller.tenant))
    list.push_back(VolumeJson(each.value));
  co_return HttpResponse::Json(200, WriteJson(list));
}

Task<HttpResponse> GetVolume(Call& call) {
  co_return ReplyWithToken(200, call,
                           (co_await call.system.volumes.catalog().Get(KeyInPath(call))).value);
}

Task<HttpResponse> DeleteVolume(Call& call) {
  co_await call.system.volumes.Delete(KeyInPath(call));
  co_return NoContent();
}

// It does not tell a stranger whether there is such a volume.
Task<Caller> FindTokenHolder(System& system, const HttpRequest& request) {
  const std::string_view token = BearerKey(request);
  const std::optional<Tenant> tenant = TenantOfToken(token);
  const std::string& name = request.captures.at("volume");
  if (tenant && VolumeName::IsValid(name)) {
    if (const auto volume = co_await system.store.volumes(*tenant).Get(name)) {
      const auto expected = std::bind_front(DeriveToken, volume->value.token_seed());
      if (const auto holder = co_await FindHolder(system.callers, token, expected))
        co_return *holder;
    }
  }
  Fail(Code::kUnauthenticated, "the token is not this volume's, or its key was revoked");
}

Task<HttpResponse> ServeContent(System& system, const Rule& rule, ContentHandler handler,
                                HttpRequest& request) {
  Call call{system, request, co_await FindTokenHolder(system, request)};
  co_return co_await ServeCall(rule, call, [&](Call&) -> Task<HttpResponse> {
    // E2B's programs expect to see at once what a sandbox has written.
    if (request.head.method == "GET") co_await system.volumes.CollectWrites(KeyInPath(call));
    VolumeFiles files = system.volumes.Files(KeyInPath(call), 0, request.memory());
    co_return co_await handler(call, files);
  });
}

std::string StatJson(const VolumeFile& file) {
  const mode_t mode = file.inode.mode;
  const std::string time = google::protobuf::util::TimeUtil::ToString(file.modified_at());
  JsonValue stat = {{"name", SplitLastName(file.path).second},
                    {"path", file.path},
                    {"type", S_ISREG(mode)   ? "file"
                             : S_ISDIR(mode) ? "directory"
                             : S_ISLNK(mode) ? "symlink"
                                             : "unknown"},
                    {"size", S_ISDIR(mode) ? 0 : file.inode.size},
                    {"mode", mode & 07777},
                    {"uid", file.inode.uid},
                    {"gid", file.inode.gid},
                    {"atime", time},
                    {"mtime", time},
                    {"ctime", time}};
  if (S_ISLNK(mode)) stat["target"] = file.target;
  return WriteJson(stat);
}

FileAttributeChange AttributesAsked(const Call& call) {
  return {call.SmallNumber("mode"), call.SmallNumber("uid"), call.SmallNumber("gid")};
}

VolumeFiles::IfThere ReplaceIf(bool force) {
  return force ? VolumeFiles::IfThere::kReplace : VolumeFiles::IfThere::kRefuse;
}

Task<HttpResponse> ListContent(Call& call, VolumeFiles& files) {
  std::vector<std::string> stats;
  const uint32_t depth = std::max(call.SmallNumber("depth").value_or(1), 1U);
  for (const VolumeFile& file : co_await files.List(call.FilePath("path"), depth))
    stats.push_back(StatJson(file));
  co_return HttpResponse::Json(200, SpliceJsonArray(stats));
}

Task<HttpResponse> MakeContentFolder(Call& call, VolumeFiles& files) {
  const std::string path = PathInVolume(call.FilePath("path"));
  const bool force = call.Flag("force", false);
  if (!force) co_await files.Stat(SplitLastName(path).first);
  co_return HttpResponse::Json(
      201, StatJson(co_await files.MakeFolder(path, AttributesAsked(call), ReplaceIf(force))));
}

Task<HttpResponse> ReadContent(Call& call, VolumeFiles& files) {
  return files.Download(call.FilePath("path"), 0);
}

Task<HttpResponse> WriteContent(Call& call, VolumeFiles& files) {
  const VolumeFile file = co_await files.Upload(call.FilePath("path"), AttributesAsked(call),
                                                ReplaceIf(call.Flag("force", true)),
                                                [&] { return call.http.ReadSome(); });
  co_return HttpResponse::Json(201, StatJson(file));
}

Task<HttpResponse> StatContent(Call& call, VolumeFiles& files) {
  co_return HttpResponse::Json(200, StatJson(co_await files.Stat(call.FilePath("path"))));
}

Task<HttpResponse> ChangeContent(Call& call, VolumeFiles& files) {
  const auto asked = co_await call.Body<VolumeFileChange>();
  FileAttributeChange change;
  if (asked.has_mode()) change.mode = asked.mode();
  if (asked.has_uid()) change.uid = asked.uid();
  if (asked.has_gid()) change.gid = asked.gid();
  co_return HttpResponse::Json(
      200, StatJson(co_await files.SetAttributes(call.FilePath("path"), change)));
}

Task<HttpResponse> RemoveContent(Call& call, VolumeFiles& files) {
  co_await files.Remove(call.FilePath("path"), /*recursive=*/true);
  co_return NoContent();
}

}  // namespace

void AddVolumeRoutes(Routes& routes) {
  routes.Add("POST", "/volumes", CreateVolume);
  routes.Add("GET", "/volumes", Listing<ListVolumes>);
  routes.Add("GET", "/volumes/{volume}", GetVolume);
  routes.Add("DELETE", "/volumes/{volume}", DeleteVolume);
  const auto add = [&](const char* method, const std::string& kind, ContentHandler handler) {
    const std::string pattern = "/volumecontent/{volume}/" + kind;
    const Rule& rule = RuleFor(Format("{} {}", method, pattern));
    routes.AddKeyless(method, pattern,
                      std::bind_front(ServeContent, std::ref(routes.system()), rule, handler));
  };
  add("GET", "dir", ListContent);
  add("POST", "dir", MakeContentFolder);
  add("GET", "file", ReadContent);
  add("PUT", "file", WriteContent);
  add("GET", "path", StatContent);
  add("PATCH", "path", ChangeContent);
  add("DELETE", "path", RemoveContent);
}

}  // namespace bulkhead::e2b
