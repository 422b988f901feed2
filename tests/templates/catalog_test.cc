#include "templates/catalog.h"

#include <gmock/gmock.h>

#include "model/sandbox_spec.h"
#include "snapshots/blob_names.h"
#include "templates/builds.h"
#include "templates/collector.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"
#include "tests/support/store_config.h"

namespace bulkhead {
namespace {

using testing::UnorderedElementsAre;

constexpr const char* kBuildId = "00000000-0000-0000-0000-000000000001";

class Templates : public testing::Test {
 protected:
  Templates() { Await(store_.Open()); }

  Config Settings() const { return StoreConfig(nats_, folder_); }

  // Returns its version.
  std::string Publish(const std::string& layer, const std::vector<std::string>& tags,
                      WallTime asked_at = WallNow(), const std::string& name = "app") {
    VersionRecord record;
    record.mutable_definition()->set_tenant(tenant_.str());
    record.mutable_definition()->set_name(name);
    record.set_build_id(kBuildId);
    record.mutable_definition()->add_layers(layer);
    Await(store_.blobs->Put(ImageBlob(layer), "x"));
    Await(catalog_.Publish(Tenant(record.definition().tenant()), record, tags, asked_at));
    return VersionOf(record.definition());
  }

  std::string LayerOf(const std::string& reference, const Tenant& tenant) {
    try {
      return Await(catalog_.Resolve(tenant, reference)).definition.layers(0);
    } catch (const Error& error) {
      return error.what();
    }
  }
  std::string LayerOf(const std::string& reference) { return LayerOf(reference, tenant_); }

  std::vector<std::string> BlobsAfterCollecting(Duration from_now) {
    Await(
        CollectTemplates(store_, snapshots_, {tenant_, stranger_}, 7 * 24h, WallNow() + from_now));
    std::vector<std::string> keys;
    for (const BlobStore::Entry& blob : Await(store_.blobs->List("templates")))
      keys.push_back(blob.key);
    return keys;
  }

  LocalServer nats_{LocalServer::kNats};
  TemporaryFolder folder_;
  const Config config_ = Settings();
  Store store_{config_};
  TemplateCatalog catalog_{store_};
  SnapshotCatalog snapshots_{store_};
  const Tenant tenant_{"ours"};
  const Tenant stranger_{"theirs"};
};

TEST_F(Templates, ATagMovesAndAVersionStays) {
  const std::string first = Publish("one", {"latest", "v1.0"});
  Publish("two", {"latest"});
  EXPECT_EQ(LayerOf("app"), "two");
  EXPECT_EQ(LayerOf("app:v1.0"), "one");
  EXPECT_EQ(LayerOf("app@" + first.substr(0, 8)), "one");
  Await(catalog_.Tag(tenant_, TemplateReference::Parse("app:v1.0"), {"latest"}));
  EXPECT_EQ(LayerOf("app"), "one");

  Await(catalog_.Remove(tenant_, TemplateReference::Parse("app:v1.0")));
  EXPECT_EQ(LayerOf("app:v1.0"), R"(unknown template "app:v1.0"; available: app:latest)");
  Await(catalog_.Remove(tenant_, TemplateReference::Parse("app")));
  EXPECT_EQ(LayerOf("app"),
            R"(unknown template "app"; available: base, code-interpreter-v1, data, dev)");
  EXPECT_EQ(LayerOf("app@" + first), "one");
}

TEST_F(Templates, ASlowBuildDoesNotUndoALaterOne) {
  Publish("later", {"latest"});
  Publish("earlier", {"latest", "own"}, WallNow() - 1min);
  EXPECT_EQ(LayerOf("app"), "later");
  EXPECT_EQ(LayerOf("app:own"), "earlier");
}

TEST_F(Templates, ABuildsIdServesAsATagAfterItsRecordHasExpired) {
  Publish("one", {"v1"});
  EXPECT_EQ(LayerOf(Format("app:{}", kBuildId)), "one");
  EXPECT_THAT(
      ErrorOf(catalog_.Remove(tenant_, TemplateReference::Parse(Format("app:{}", kBuildId)))),
      HasSubstr("not a tag"));
  EXPECT_THAT(LayerOf(Format("other:{}", kBuildId)), HasSubstr("unknown template"));
}

TEST_F(Templates, ATenantsOwnDevTakesThePlaceOfTheBuiltInOneButNotForWhatRunsOnThat) {
  const std::string pinned = Await(catalog_.Resolve(tenant_, "dev")).reference.Pinned();
  const std::string version = Publish("own", {"latest"}, WallNow(), "dev");
  EXPECT_EQ(PinnedName(Await(catalog_.Resolve(tenant_, "dev")).definition), "dev@" + version);
  EXPECT_EQ(PinnedName(Await(catalog_.Definition(tenant_, pinned))), "dev");
  EXPECT_EQ(PinnedName(Await(catalog_.Resolve(stranger_, "dev")).definition), "dev");
  Await(catalog_.Remove(tenant_, TemplateReference::Parse("dev")));
  EXPECT_TRUE(Await(catalog_.Show(tenant_, TemplateReference::Parse("dev"))).built_in());
}

TEST_F(Templates, AnotherTenantSeesNothing) {
  const std::string version = Publish("one", {"latest"});
  for (const std::string& reference :
       {std::string("app"), "app@" + version, std::string("*"), std::string("../app")})
    EXPECT_THAT(LayerOf(reference, stranger_),
                testing::EndsWith("available: base, code-interpreter-v1, data, dev"));
}

TEST_F(Templates, OnlyWhatNothingNeedsIsCollectedAndOnlyAfterItsGrace) {
  SandboxRecord sandbox;
  sandbox.mutable_sandbox()->set_template_version(Publish("paused", {"latest"}));
  Await(store_.sandboxes.Replace({tenant_, SandboxId("s")}, 0, sandbox));
  SnapshotRecord snapshot;
  snapshot.mutable_needs()->set_template_("app@" + Publish("saved", {"latest"}));
  snapshot.mutable_needs()->set_template_id("booted");
  Await(store_.blobs->Put(TemplateBlob("booted"), "x"));
  snapshot.mutable_needs()->set_image("root");
  SnapshotCatalog::Stamp(*snapshot.mutable_snapshot(), SandboxId("gone"));
  Await(snapshots_.Write(tenant_, snapshot));
  SnapshotRecord step;  // A build's cached step names no template.
  SnapshotCatalog::Stamp(*step.mutable_snapshot(), SandboxId("step-1"));
  Await(snapshots_.Write(tenant_, step));
  const std::string replaced = Publish("replaced", {"latest"});
  Publish("current", {"latest"});
  Await(store_.blobs->Put(ImageBlob("unnamed"), "x"));

  EXPECT_EQ(BlobsAfterCollecting(0h).size(), 6);
  EXPECT_EQ(BlobsAfterCollecting(6 * 24h).size(), 5);
  EXPECT_EQ(LayerOf("app@" + replaced), "replaced");
  BlobsAfterCollecting(8 * 24h);
  EXPECT_THAT(LayerOf("app@" + replaced), HasSubstr("unknown template"));
  EXPECT_THAT(BlobsAfterCollecting(8 * 24h),
              UnorderedElementsAre(ImageBlob("paused"), ImageBlob("saved"), ImageBlob("current"),
                                   TemplateBlob("booted")));
}

TEST_F(Templates, ASharedLayerGoesOnceItsTenantHasItEncrypted) {
  Publish("kept", {"latest"});
  for (const char* layer : {"kept", "unnamed"})
    Await(store_.blobs->Put(OwnBlob(tenant_, ImageBlob(layer)), "x"));
  EXPECT_THAT(BlobsAfterCollecting(2 * 24h), IsEmpty());
  EXPECT_THAT(
      Await(store_.blobs->List("built")),
      ElementsAre(testing::Field(&BlobStore::Entry::key, OwnBlob(tenant_, ImageBlob("kept")))));
}

TEST_F(Templates, OneTenantCannotFillTheQueueOfBuilds) {
  Builds builds(store_);
  const auto start = [&](const Tenant& tenant) -> Task<> {
    const TemplateBuild build = co_await builds.Create(tenant, "app", {});
    co_await builds.Start({tenant, BuildId(build.id())}, {});
  };
  Await(builds.EnsureQueue());
  QueuedBuild queued;
  queued.set_tenant(tenant_.str());
  for (uint64_t count = 0; count < Builds::kMostQueuedPerTenant; ++count)
    Await(store_.jetstream.Publish({.subject = Builds::kQueueSubject, .data = ToStored(queued)}));
  EXPECT_THAT(ErrorOf(start(tenant_)), HasSubstr("1000 of your builds"));
  EXPECT_NO_THROW(Await(start(stranger_)));
}

TEST_F(Templates, ABuildThatCannotBeQueuedFailsAndSaysWhy) {
  Builds builds(store_);
  const BuildKey key{tenant_, BuildId(Await(builds.Create(tenant_, "app", {})).id())};
  Await(store_.jetstream.Delete(Builds::kQueueStream));
  EXPECT_THROW(Await(builds.Start(key, {})), Error);
  const TemplateBuild build = Await(builds.Get(key))->build();
  EXPECT_EQ(build.state(), TemplateBuild::FAILED);
  EXPECT_THAT(build.error(), HasSubstr("could not be queued"));
}

}  // namespace
}  // namespace bulkhead
