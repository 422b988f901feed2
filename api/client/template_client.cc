#include "api/client/template_client.h"

#include "api/client/scratch_file.h"
#include "base/async/offload.h"
#include "base/sha256.h"
#include "model/egress/policy.h"
#include "templates/built_in.h"
#include "templates/recipe/recipe.h"
#include "templates/recipe/stages.h"
#include "templates/storage_quota.h"

namespace bulkhead {

Task<TemplateBuild> TemplateClient::Build(const Tenant& tenant, const std::string& name,
                                          const TemplateBuildSpec& spec) {
  Recipe recipe = recipe::MakeRecipe(spec);
  const TemplateBuild build =
      co_await builds_.Create(tenant, name, {spec.tags().begin(), spec.tags().end()});
  const BuildKey key{tenant, BuildId(build.id())};
  const auto start = [&]() -> Task<TemplateBuild> {
    if (recipe.instructions().empty() && !IsBuiltIn(build.name())) {
      Fail(Code::kInvalidArgument,
           R"(a build needs "dockerfile", "from", packages to install, or "settings")");
    }
    co_return co_await Start(key, std::move(recipe));
  };
  std::optional<TemplateBuild> started;
  if (const auto error = co_await Failure(StoreResult(start(), started))) {
    co_await Failure(builds_.Erase(key));  // The caller never learns its id.
    throw Error(*error);
  }
  co_return *started;
}

Task<TemplateBuild> TemplateClient::Start(const BuildKey& key, Recipe recipe) {
  egress::MakePolicy(recipe.egress(), key.tenant.str(), config_.gateway());
  if (!recipe.instructions().empty()) const recipe::Stages checked(recipe);
  std::set<std::string> uploads;
  for (const Instruction& instruction : recipe.instructions()) uploads.insert(instruction.upload());
  for (const std::string& id : uploads) {
    if (!id.empty() && !co_await HasUpload(key.tenant, UploadId(id)))
      Fail(Code::kInvalidArgument, "there is no upload {}; PUT it first", id);
  }
  co_await RequireStorageRoom(store_, key.tenant);
  co_return co_await builds_.Start(key, std::move(recipe));
}

Task<TemplateBuild> TemplateClient::AwaitBuild(const BuildKey& key, Duration wait) {
  for (const Time end = Now() + wait;; co_await Sleep(100ms)) {
    const Builds::Stored stored =
        co_await Retry([&] { return builds_.Get(key); }, kNatsRestartTime);
    if (IsOver(stored->build()) || Now() >= end) co_return stored->build();
  }
}

Task<> TemplateClient::Upload(const Tenant& tenant, const UploadId& id, Naming naming,
                              const Source& source) {
  co_await RequireStorageRoom(store_, tenant);
  const uint32_t limit_mib = config_.templates().max_upload_mib();
  ScratchFile file(config_.storage().data_dir());
  const auto hash = std::make_shared<Sha256>();
  for (std::string part; !(part = co_await source()).empty();) {
    if (file.size() + part.size() > limit_mib * 1_MiB)
      Fail(Code::kTooLarge, "the upload is over {} MiB; see templates.max_upload_mib", limit_mib);
    co_await All(Offload([hash, part] { hash->Add(part); }), file.Append(part));
  }
  const std::string digest = hash->Finish();
  if (naming == Naming::kByDigest && digest != id.str())
    Fail(Code::kInvalidArgument, "an upload's id is its SHA-256, and this one's is {}", digest);
  co_await store_.blobs->PutFile(UploadBlob(tenant, id), file.file());
}

Task<bool> TemplateClient::HasUpload(const Tenant& tenant, const UploadId& id) {
  co_return (co_await FindUpload(*store_.blobs, tenant, id)).has_value();
}

}  // namespace bulkhead
