#include "templates/builds.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "store/encryption/encrypted_blobs.h"
#include "templates/built_in.h"
#include "templates/catalog.h"

namespace bulkhead {
namespace {

std::string BuildLogStream(const Tenant& tenant) { return "bulkhead_buildlog_" + tenant.str(); }

std::string BuildLogSubject(const Tenant& tenant, std::string_view id) {
  return Format("_bulkhead.buildlog.{}.{}", tenant.str(), id);
}

// In the form of a UUID, which E2B's clients insist on.
std::string NewBuildId() {
  return Format("{}-{}-{}-{}-{}", RandomHex(4), RandomHex(2), RandomHex(2), RandomHex(2),
                RandomHex(6));
}

}  // namespace

std::string UploadBlob(const Tenant& tenant, const UploadId& id) {
  return EncryptedBlob("uploads", tenant, id.str());
}

Task<std::optional<std::string>> FindUpload(BlobStore& blobs, const Tenant& tenant,
                                            const UploadId& id) {
  // The second is where Bulkhead 0.1 put it.
  for (const std::string& blob :
       {UploadBlob(tenant, id), Format("uploads/{}/{}", tenant.str(), id.str())}) {
    const auto error = co_await Failure(blobs.GetRange(blob, 0, 1));
    if (!error) co_return blob;
    if (error->code() != Code::kNotFound && error->code() != Code::kDataLoss) throw Error(*error);
  }
  co_return std::nullopt;
}

bool IsOver(const TemplateBuild& build) { return build.state() > TemplateBuild::RUNNING; }

std::string Heading(const BuildNews& news) {
  return Format("[{}/{}] {}{}", news.step(), news.steps(), news.text(),
                news.cached() ? " (cached)" : "");
}

Task<> Builds::EnsureQueue() {
  co_await store_.jetstream.Ensure(
      {.name = kQueueStream, .subjects = kQueueSubject, .queue_limit = 10'000});
}

// All tenants share the queue, so none may fill it.
Task<> Builds::RequireShareOfQueue(const Tenant& tenant) {
  JetStream& jetstream = store_.jetstream;
  if ((co_await jetstream.State(kQueueStream)).messages < kMostQueuedPerTenant) co_return;
  uint64_t own = 0;
  for (uint64_t next = 1; const auto queued = co_await jetstream.Next(kQueueStream, ">", next);
       next = queued->sequence + 1) {
    if (FromStored<QueuedBuild>(queued->data).tenant() == tenant.str()) ++own;
  }
  if (own >= kMostQueuedPerTenant)
    Fail(Code::kExhausted, "{} of your builds are unfinished; try again later", own);
}

Task<> Builds::EnsureIfPresent(const Tenant& tenant) {
  co_await records(tenant).EnsureIfPresent();
  co_await imports(tenant).EnsureIfPresent();
  co_await store_.jetstream.EnsureIfPresent(LogSpec(tenant));
}

StreamSpec Builds::LogSpec(const Tenant& tenant) const {
  return {.name = BuildLogStream(tenant),
          .subjects = BuildLogSubject(tenant, "*"),
          .log_bytes = 64_MiB,
          .max_age = store_.jobs.retention()};
}

Bucket<BuildRecord> Builds::records(const Tenant& tenant) {
  return TemplateCatalog(store_).builds(tenant, store_.jobs.retention());
}

Bucket<ImportRecord> Builds::imports(const Tenant& tenant) {
  const Duration life = std::max(store_.config.templates().cache_hours(), 1U) * 1h;
  return TemplateCatalog(store_).imports(tenant, life);
}

Task<TemplateBuild> Builds::Create(const Tenant& tenant, std::string_view name,
                                   std::vector<std::string> tags, TemplateSettings settings) {
  const auto reference = TemplateReference::Parse(name);
  if (!reference.version.empty())
    Fail(Code::kInvalidArgument, "a build makes its own version; give NAME or NAME:TAG");
  if (!reference.tag.empty() || tags.empty())
    tags.insert(tags.begin(), reference.tag.empty() ? kDefaultTag : reference.tag);
  if (tags.size() > 32) Fail(Code::kInvalidArgument, "a build takes at most 32 tags");
  BuildRecord record;
  *record.mutable_recipe()->mutable_settings() = std::move(settings);
  TemplateBuild& build = *record.mutable_build();
  build.set_id(NewBuildId());
  build.set_name(reference.name.str());
  for (const std::string& tag : tags) build.add_tags(TemplateReference::CheckedTag(tag));
  *build.mutable_created_at() = ToTimestamp(WallNow());
  // Here, so that it is the api's settings that they get, and not some worker's.
  co_await EnsureQueue();
  co_await imports(tenant).Ensure();
  co_await store_.jetstream.Ensure(LogSpec(tenant));
  co_await records(tenant).Put(build.id(), record);
  co_return build;
}

Task<TemplateBuild> Builds::Start(const BuildKey& key, Recipe recipe) {
  if (recipe.ByteSizeLong() > 512_KiB) Fail(Code::kTooLarge, "the recipe is over 512 KiB");
  co_await RequireShareOfQueue(key.tenant);
  const Stored stored = co_await Update(key, [&](BuildRecord& record) {
    const std::string& name = record.build().name();
    if (IsReserved(name) && !recipe.instructions().empty())
      Fail(Code::kInvalidArgument, "{} is built in; choose another name", name);
    if (record.build().state() != TemplateBuild::STATE_UNSPECIFIED) return;
    record.mutable_recipe()->MergeFrom(recipe);
    record.mutable_build()->set_state(TemplateBuild::QUEUED);
  });
  QueuedBuild queued;
  queued.set_tenant(key.tenant.str());
  queued.set_id(key.id.str());
  const auto error =
      co_await Failure(store_.jetstream.Publish({.subject = kQueueSubject,
                                                 .data = ToStored(queued),
                                                 .headers = {{"Nats-Msg-Id", key.id.str()}}}));
  if (error) {
    // Or whoever follows it would wait for ever.
    co_await Failure(Update(key, [&](BuildRecord& record) {
      if (record.build().state() != TemplateBuild::QUEUED) return;
      record.mutable_build()->set_state(TemplateBuild::FAILED);
      record.mutable_build()->set_error(Format("it could not be queued: {}", error->what()));
    }));
    throw Error(*error);
  }
  store_.jetstream.nats().Publish({.subject = kNewsSubject});
  co_return stored->build();
}

Task<TemplateBuild> Builds::Cancel(const BuildKey& key) {
  const Stored stored = co_await Update(key, [](BuildRecord& record) {
    record.mutable_build()->set_state(TemplateBuild::CANCELLED);
    record.mutable_build()->set_error("the build was cancelled");
  });
  co_return stored->build();
}

Task<> Builds::Erase(const BuildKey& key) {
  co_await records(key.tenant).Erase((co_await Get(key)).revision);
}

Task<> Builds::CancelAllOf(const Tenant& tenant) {
  for (const std::string& id : co_await records(tenant).Keys())
    co_await Cancel({tenant, BuildId(id)});
}

Task<> Builds::EraseAllOf(const Tenant& tenant) {
  co_await store_.jetstream.RemoveIf(kQueueStream, [&](const StoredMessage& queued) {
    return FromStored<QueuedBuild>(queued.data).tenant() == tenant.str();
  });
  co_await tickets_.EraseIf([&](std::string_view, const UploadTicket& ticket) {
    return ticket.tenant() == tenant.str();
  });
}

Task<Builds::Stored> Builds::Get(const BuildKey& key) {
  auto found = co_await records(key.tenant).Get(key.id.str());
  if (!found) Fail(Code::kNotFound, "there is no build {}", key.id.str());
  co_return std::move(*found);
}

Task<Builds::Stored> Builds::Update(const BuildKey& key,
                                    const std::function<void(BuildRecord&)>& change) {
  co_return co_await records(key.tenant)
      .Update(key.id.str(), co_await Get(key), [&](BuildRecord& record) {
        if (IsOver(record.build())) return false;
        change(record);
        if (IsOver(record.build()))
          *record.mutable_build()->mutable_finished_at() = ToTimestamp(WallNow());
        return true;
      });
}

Task<std::string> Builds::IssueTicket(const Tenant& tenant, const UploadId& id,
                                      const std::string& key_id) {
  UploadTicket grant;
  grant.set_tenant(tenant.str());
  grant.set_id(id.str());
  grant.set_key_id(key_id);
  const std::string ticket = RandomHex(24);
  co_await tickets_.Put(Sha256Hex(ticket), grant);
  co_return ticket;
}

Task<UploadTicket> Builds::CheckTicket(const std::string& ticket) {
  const auto grant = co_await tickets_.Get(Sha256Hex(ticket));
  if (!grant) Fail(Code::kUnauthenticated, "the upload link is unknown or has expired");
  co_return grant->value;
}

Task<> Builds::AppendLog(const BuildKey& key, const BuildNewsBatch& batch) {
  co_await store_.jetstream.Append(
      LogSpec(key.tenant),
      {.subject = BuildLogSubject(key.tenant, key.id.str()), .data = ToStored(batch)});
}

Task<Builds::LogPage> Builds::ReadLog(const BuildKey& key, uint64_t position) {
  const std::optional<StoredMessage> stored = co_await store_.jetstream.Next(
      BuildLogStream(key.tenant), BuildLogSubject(key.tenant, key.id.str()), position + 1);
  if (!stored) co_return LogPage{.position = position};
  const auto batch = FromStored<BuildNewsBatch>(stored->data);
  co_return LogPage{{batch.news().begin(), batch.news().end()}, stored->sequence};
}

}  // namespace bulkhead
