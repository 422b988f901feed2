#include "tests/builds/local_registry.h"

namespace bulkhead {
namespace {

// A step that fetches /NAME waits until the test opens that.
class ManyBuilds : public RegistryTest {
 protected:
  ManyBuilds() : RegistryTest({.vmm = "gvisor", .config = "[templates]\nmax_builds = 2"}) {
    MakeBusyboxImage();
    StartRegistry();
    PushBusybox("tiny:1");
    PushBusybox("tiny:2");
    origin_.handler = [this](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
      const std::string name = request.head.target.substr(1);
      begun_.push_back(name);
      while (!open_.contains(name)) co_await Sleep(10ms);
      const std::string response = MockOrigin::Response("");
      co_await peer.stream.Write(response);
    };
  }

  std::string Queue(const std::string& name, int tag, std::optional<std::string> key = {}) {
    auto spec = FromJson<TemplateBuildSpec>(
        R"({"egress": {"allow": [{"host": "api.test"}, {"host": "git.test", "ports": [5000]}]}})");
    spec.set_dockerfile(
        Format("FROM git.test:5000/tiny:{0}\nRUN wget -qO {1} http://api.test/{1}", tag, name));
    return FromJson<TemplateBuild>(
               stack_.Http("POST", "/v1/templates/" + name + "/builds", ToJson(spec), key).body)
        .id();
  }

  bool HaveBegun(size_t count) const {
    return Eventually([&] { return begun_.size() == count; }, 2min);
  }

  std::vector<std::string> begun_;
  std::set<std::string> open_;
};

TEST_F(ManyBuilds, RunSideBySideTakeTurnsByTenantAndShareTheirBase) {
  std::vector<std::string> ours;
  for (const char* name : {"a1", "a2", "a3"}) ours.push_back(Queue(name, 1));
  ours.push_back(Queue("a4", 2));
  ASSERT_TRUE(HaveBegun(2));
  const std::string key = NewKey("other");
  const std::string theirs = Queue("b1", 1, key);
  open_ = {"a1"};
  ASSERT_TRUE(HaveBegun(3));
  EXPECT_EQ(begun_[2], "b1");

  open_ = {"a1", "a2", "a3", "a4", "b1"};
  const auto state = [&](const std::string& id, const std::optional<std::string>& as) {
    return FromJson<TemplateBuild>(stack_.Http("GET", "/v1/builds/" + id + "?wait=50", {}, as).body)
        .state();
  };
  for (const std::string& id : ours) EXPECT_EQ(state(id, {}), TemplateBuild::SUCCEEDED);
  EXPECT_EQ(state(theirs, key), TemplateBuild::SUCCEEDED);
  EXPECT_EQ(begun_.size(), 5);
  // One base for each tenant, since each has its own key, and what each build added.
  const auto images_of = [&](const char* tenant) {
    return std::ranges::distance(
        std::filesystem::directory_iterator(stack_.data_folder() / "blobs/built" / tenant));
  };
  EXPECT_EQ(images_of("default"), 5);
  EXPECT_EQ(images_of("other"), 2);
}

}  // namespace

}  // namespace bulkhead
