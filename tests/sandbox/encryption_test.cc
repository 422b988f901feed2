#include "base/crypto.h"
#include "tests/sandbox/sandbox_test.h"

namespace bulkhead {
namespace {

class StoredData : public SandboxTest {
 protected:
  // The files of the blob store that show `text`, or else all that are encrypted for the tenant.
  std::vector<Path> Blobs(std::string_view text = {}) const {
    std::vector<Path> found;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(stack_.data_folder() / "blobs")) {
      if (!entry.is_regular_file()) continue;
      const bool own = entry.path().parent_path().filename() == "default";
      if (text.empty() ? own : ReadFile(entry).find(text) != std::string::npos)
        found.push_back(entry.path().lexically_relative(stack_.data_folder() / "blobs"));
    }
    return found;
  }

  std::set<std::string> KindsOfBlobs() const {
    std::set<std::string> kinds;
    for (const Path& blob : Blobs()) kinds.insert(*blob.begin());
    return kinds;
  }

  // As a template, a job's input and output, and a sandbox's file and memory.
  void StoreEverywhere(const std::string& data) {
    WriteFile(stack_.work_folder() / "data", data, 0644);
    WriteFile(stack_.work_folder() / "Dockerfile", "FROM base\nCOPY data /data\n");
    const ProcessOutput built = stack_.Cli({"template", "build", "mine", "."});
    ASSERT_TRUE(built.status.ok()) << built.err;
    JobSpec spec = Bash("cat");
    spec.set_stdin_base64(data);
    job_ = stack_.Get(stack_.Submit(spec).id(), 120).id();
    sandbox_ = Create(R"({"template": "mine"})");
    sandbox_->Sh("cp /data /dev/shm/data; cp /data data");
    sandbox_->Pause();
  }

  const Path key_file_ = stack_.data_folder() / "keys/storage.key";
  std::string job_;
  std::optional<SandboxHandle> sandbox_;
};

TEST_F(StoredData, ShowsNoCanaryAndGoesWithItsKey) {
  // Among random bytes, where compression would leave it as it is.
  const std::string canary = RandomHex(8);
  std::string data;
  while (data.size() < 300_KiB) data += RandomBytes(8_KiB) + canary;
  ASSERT_NO_FATAL_FAILURE(StoreEverywhere(data));
  EXPECT_THAT(KindsOfBlobs(), ElementsAre("built", "chunks", "jobs", "uploads"));
  EXPECT_THAT(Blobs(canary), IsEmpty());
  EXPECT_TRUE(stack_.Get(job_).result().stdout_base64() == data);
  EXPECT_TRUE(sandbox_->Fetch("GET", "/files?path=/dev/shm/data") == data);

  EXPECT_THAT(stack_.Cli({"storage-key", "destroy", "default"}).err, HasSubstr("--yes"));
  EXPECT_THAT(stack_.Cli({"storage-key", "destroy", "nobody", "--yes"}).err,
              HasSubstr("no tenant"));
  EXPECT_EQ(stack_.Http("DELETE", "/v1/storage-keys/default", "", NewKey("other")).head.status,
            403);
  const ProcessOutput destroyed = stack_.Cli({"storage-key", "destroy", "default", "--yes"});
  ASSERT_TRUE(destroyed.status.ok()) << destroyed.err;
  EXPECT_THAT(KindsOfBlobs(), ElementsAre("jobs"));
  EXPECT_THAT(ErrorOf([&] { stack_.Get(job_); }), HasSubstr("was destroyed"));
  EXPECT_THAT(ErrorOf([&] { sandbox_->Get(); }), HasSubstr("404"));
  EXPECT_FALSE(stack_.Cli({"template", "show", "mine"}).status.ok());
  EXPECT_TRUE(Eventually([&] {
    const Path worker = stack_.data_folder() / "workers/worker-1";
    return Await(Capture({.argv = {"grep", "-rqF", "--devices=skip", canary, worker / "templates",
                                   worker / "snapshots"}}))
               .status.code == 1;
  }));

  ASSERT_NO_FATAL_FAILURE(StoreEverywhere(data));
  EXPECT_THAT(KindsOfBlobs(), ElementsAre("built", "chunks", "jobs", "uploads"));
  // So that the template too has to come from the blob store.
  stack_.Stop(SIGTERM);
  RemoveTree(stack_.data_folder() / "workers");
  stack_.Start();
  EXPECT_EQ(sandbox_->Sh("cmp /data data && cmp /data /dev/shm/data && echo same"), "same\n");
}

TEST_F(StoredData, OutlastsARotationAndTheLossOfItsKeyFile) {
  const SandboxHandle sandbox = Create();
  sandbox.Sh("echo kept > f");
  sandbox.Pause();
  const std::string new_key = RandomHex(32) + '\n';
  WriteFile(key_file_, ReadFile(key_file_) + new_key);
  EXPECT_THAT(stack_.Cli({"storage-key", "rotate"}).out, HasSubstr("tenant default is wrapped by"));

  WriteFile(key_file_, RandomHex(32));
  EXPECT_THAT(ErrorOf([&] { sandbox.Resume(); }),
              AllOf(HasSubstr("storage.key"), HasSubstr("Nothing is lost")));
  stack_.Stop(SIGTERM);
  RemoveTree(key_file_);
  EXPECT_THAT(ErrorOf([&] { stack_.Start(); }), HasSubstr("storage.key\" is missing"));
  EXPECT_FALSE(Exists(key_file_));

  WriteFile(key_file_, new_key);
  stack_.Start();
  EXPECT_EQ(sandbox.Sh("cat f"), "kept\n");
}

}  // namespace

}  // namespace bulkhead
