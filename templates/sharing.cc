#include "templates/sharing.h"

#include <fcntl.h>

#include "base/messages.h"
#include "snapshots/blob_names.h"
#include "templates/built_in.h"

namespace bulkhead {

Task<Template> ShareTemplate(Store& store, const Tenant& owner,
                             const TemplateReference& reference) {
  if (HasBuiltIn(store.config, reference.name.str()))
    Fail(Code::kInvalidArgument, "every tenant has a built-in {}; share it under another name",
         reference.name.str());
  TemplateCatalog catalog(store);
  const std::optional<PinnedTemplate> pinned = co_await catalog.Find(
      owner, reference.Pinned() + (reference.tag.empty() ? "" : ":" + reference.tag));
  if (!pinned) Fail(Code::kNotFound, "there is no template {}", reference.Pinned());
  for (const std::string& id : pinned->definition.layers()) {
    if (IsBuiltInLayer(id)) continue;
    const TemporaryFolder scratch(store.config.storage().data_dir());
    const auto error =
        co_await Failure(store.blobs->GetFile(OwnBlob(owner, ImageBlob(id)), scratch / "layer"));
    // One of Bulkhead 0.1, or of another shared template, is among the shared blobs already.
    if (error && error->code() != Code::kNotFound) throw Error(*error);
    if (!error)
      co_await store.blobs->PutFile(ImageBlob(id), Share(OpenFile(scratch / "layer", O_RDONLY)));
  }
  VersionRecord copy;
  *copy.mutable_definition() = pinned->definition;
  copy.mutable_definition()->set_tenant(kAllTenants);
  *copy.mutable_created_at() = ToTimestamp(WallNow());
  co_await catalog.shared().Put(reference.name.str(), copy);
  co_return SharedTemplate(copy);
}

Task<Template> UnshareTemplate(Store& store, const TemplateName& name) {
  Bucket<VersionRecord> shared = TemplateCatalog(store).shared();
  const auto record = co_await shared.Get(name.str());
  if (!record) Fail(Code::kNotFound, "no template {} is shared", name.str());
  co_await shared.Erase(record->revision);
  co_return SharedTemplate(record->value);
}

}  // namespace bulkhead
