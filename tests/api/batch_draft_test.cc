#include "api/client/batch_draft.h"

#include "base/messages.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

class Draft : public testing::Test {
 protected:
  BatchDraft& Read(const std::string& json, size_t piece) {
    size_t at = 0;
    const ByteSource body = [&]() -> Task<std::string> {
      co_return json.substr(std::min(std::exchange(at, at + piece), json.size()), piece);
    };
    Await(draft_.emplace(folder_.path(), account_).ReadJson(body));
    return *draft_;
  }

  static std::string Jobs(int count) {
    std::string json = R"({"jobs": [)";
    for (int i = 0; i < count; ++i) json += Format(R"({}{{"code": "é\n{}"}})", i ? "," : "", i);
    return json;
  }

  const TemporaryFolder folder_;
  const MemoryAccount account_{
      std::make_shared<MemoryBudget>(MemoryBudget::Limits{32_MiB, 1min, 1min}),
      std::make_shared<MemoryHolder>()};
  std::optional<BatchDraft> draft_;
};

TEST_F(Draft, IsTheSameHoweverItArrives) {
  const std::string json = Jobs(3000) + R"(], "defaults": {"language": "bash"}})";
  std::set<std::string> digests;
  for (const size_t piece : {7, 1000, 60'000}) {
    BatchDraft& draft = Read(json, piece);
    EXPECT_EQ(draft.head().defaults().language(), "bash");
    int count = 0;
    Await(draft.ForEachJob([&](JobSpec job) -> Task<> {
      EXPECT_EQ(job.code(), Format("é\n{}", count++));
      co_return;
    }));
    EXPECT_EQ(count, 3000);
    digests.insert(draft.Digest());
  }
  Await(draft_.emplace(folder_.path(), account_).Take(FromJson<BatchSpec>(json)));
  EXPECT_THAT(digests, ElementsAre(draft_->Digest()));
}

TEST_F(Draft, NamesTheJobThatIsNoSpec) {
  EXPECT_THAT(ErrorOf([&] { Read(Jobs(2500) + R"(, {"cod": ""}, {}, {}]})", 4096); }),
              HasSubstr(R"(jobs[2500]: unknown field "cod")"));
  EXPECT_THAT(ErrorOf([&] { Read(Jobs(3), 5); }), HasSubstr("malformed JSON"));
}

TEST_F(Draft, RefusesOneJobTooMany) {
  EXPECT_THAT(ErrorOf([&] { Read(Jobs(100'001) + "]}", 64_KiB); }),
              StartsWith("TOO_LARGE: a batch takes at most 100000 jobs"));
}

}  // namespace
}  // namespace bulkhead
