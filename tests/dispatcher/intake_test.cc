#include "dispatcher/intake.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(SalvageId, FindsOnlyASafeIdAtTheTop) {
  EXPECT_EQ(SalvageId(R"({"x": {"id": "inner"}, "y": ["id", "z"], "id": "outer", "cut)"),
            JobId("outer"));
  EXPECT_EQ(SalvageId(R"({"idempotencyKey": "k", "x": 1})"), DerivedId("key k"));
  EXPECT_EQ(SalvageId(R"({"id": ["a"], "code": "b"})"), std::nullopt);
  EXPECT_EQ(SalvageId(R"({"id": "a.>"})"), std::nullopt);
  EXPECT_EQ(SalvageId("\x12\x02ok\xff\xff"), JobId("ok"));
}

}  // namespace
}  // namespace bulkhead
