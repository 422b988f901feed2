#include "model/volume_spec.h"

#include "base/messages.h"
#include "base/text/text.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

std::string ComplaintAbout(std::string_view mounts) {
  auto spec = FromJson<SandboxSpec>(Format(R"({{"volumes": [{}]}})", mounts));
  return ErrorOf([&] { CheckMounts(*spec.mutable_volumes()); });
}

TEST(VolumeMounts, HavePlainAbsolutePathsThatNeitherOverlapNorHideTheSystem) {
  EXPECT_EQ(ComplaintAbout(R"({"name": "a", "path": "/data"}, {"name": "a", "path": "/data2"})"),
            "no error");
  EXPECT_THAT(
      ComplaintAbout(R"({"name": "a", "path": "/data/"}, {"name": "b", "path": "//data/./x"})"),
      HasSubstr("overlap"));
  EXPECT_THAT(ComplaintAbout(R"({"name": "a", "path": "data"})"), HasSubstr("absolute"));
  EXPECT_THAT(ComplaintAbout(R"({"name": "a", "path": "/data/../etc"})"), HasSubstr(R"("..")"));
  EXPECT_THAT(ComplaintAbout(R"({"name": "a.>", "path": "/data"})"), HasSubstr("volume name"));
  for (const char* path : {"/", "/.", "/etc/", "/proc/1", "/dev/shm/x"})
    EXPECT_THAT(ComplaintAbout(Format(R"({{"name": "a", "path": "{}"}})", path)),
                HasSubstr("for itself"))
        << path;
  std::vector<std::string> nine(9, "{}");
  EXPECT_THAT(ComplaintAbout(Join(nine, ",")), HasSubstr("at most 8"));
}

TEST(PathInVolume, IsPlainAndStaysInside) {
  EXPECT_EQ(PathInVolume("/./a//é b/"), "a/é b");
  EXPECT_EQ(PathInVolume("/"), "");
  for (const std::string& path : {std::string("a/../b"), std::string("a\0b", 3),
                                  std::string(256, 'x'), std::string(5000, '/')})
    EXPECT_THAT(ErrorOf([&] { PathInVolume(path); }), StartsWith("INVALID_ARGUMENT"));
}

}  // namespace
}  // namespace bulkhead
