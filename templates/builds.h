// Template builds: a record each, a log, and one queue from which any worker may take them.
#pragma once

#include "schemas/template_store.pb.h"
#include "store/store.h"
#include "templates/reference.h"

namespace bulkhead {

struct BuildIdKind {
  static constexpr size_t kLongest = 64;
  static constexpr std::string_view kWhat = "build id";
};
using BuildId = Name<BuildIdKind>;

struct BuildKey {
  Tenant tenant;
  BuildId id;
};

struct UploadIdKind {
  static constexpr size_t kLongest = 128;
  static constexpr std::string_view kWhat = "upload id";
};
using UploadId = Name<UploadIdKind>;

std::string UploadBlob(const Tenant& tenant, const UploadId& id);
// Its blob, unless that has expired or cannot be read.
Task<std::optional<std::string>> FindUpload(BlobStore& blobs, const Tenant& tenant,
                                            const UploadId& id);
bool IsOver(const TemplateBuild& build);
// "[2/5] RUN make (cached)", for news of a step.
std::string Heading(const BuildNews& news);

class Builds {
 public:
  static constexpr const char* kQueueStream = "bulkhead_builds";
  static constexpr const char* kQueueSubject = "_bulkhead.builds";
  static constexpr const char* kNewsSubject = "_bulkhead.builds-queued";  // Once one is stored.
  static constexpr uint64_t kMostQueuedPerTenant = 1000;
  using Stored = Versioned<BuildRecord>;

  struct LogPage {
    std::vector<BuildNews> news;
    uint64_t position = 0;  // To go on from.
  };

  explicit Builds(Store& store) : store_(store) {}

  Task<> EnsureQueue();
  // Brings the settings of a tenant's streams up to date. Its first build makes them.
  Task<> EnsureIfPresent(const Tenant& tenant);
  // The same for those that all tenants share.
  Task<> EnsureIfPresent() { return tickets_.EnsureIfPresent(); }

  // A build that waits for its recipe.
  Task<TemplateBuild> Create(const Tenant& tenant, std::string_view name,
                             std::vector<std::string> tags, TemplateSettings settings = {});
  // A recipe without instructions prepares a built-in template.
  Task<TemplateBuild> Start(const BuildKey& key, Recipe recipe);
  Task<TemplateBuild> Cancel(const BuildKey& key);
  // One that could not be started.
  Task<> Erase(const BuildKey& key);
  // For a tenant that is deleted. The second is for what the shared streams have of it.
  Task<> CancelAllOf(const Tenant& tenant);
  Task<> EraseAllOf(const Tenant& tenant);
  Task<Stored> Get(const BuildKey& key);
  // Does nothing to a build that is over.
  Task<Stored> Update(const BuildKey& key, const std::function<void(BuildRecord&)>& change);

  // For a client that sends no key with an upload. Checking throws kUnauthenticated.
  Task<std::string> IssueTicket(const Tenant& tenant, const UploadId& id,
                                const std::string& key_id);
  Task<UploadTicket> CheckTicket(const std::string& ticket);

  Task<> AppendLog(const BuildKey& key, const BuildNewsBatch& batch);
  // Empty at the end of what there is so far.
  Task<LogPage> ReadLog(const BuildKey& key, uint64_t position);

  Bucket<BuildRecord> records(const Tenant& tenant);

 private:
  Task<> RequireShareOfQueue(const Tenant& tenant);
  StreamSpec LogSpec(const Tenant& tenant) const;
  Bucket<ImportRecord> imports(const Tenant& tenant);

  Store& store_;
  Bucket<UploadTicket> tickets_{store_.jetstream, "tickets", 2h};
};

}  // namespace bulkhead
