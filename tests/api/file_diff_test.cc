#include "api/client/file_diff.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

// "" for no mark, "-" for a removed file of the image, "/" for a folder, and else a file's stamp.
std::string ChangeBetween(const std::string& before, const std::string& after, bool in_image) {
  std::array<guest::Marks, 2> sides;
  for (const auto& [side, kind] : {std::pair{&sides[0], before}, {&sides[1], after}}) {
    if (kind.empty()) continue;
    guest::Mark& mark = *side->add_marks();
    mark.set_stamp(kind);
    mark.set_hides(kind == "-");
    mark.set_folder(kind == "/");
    mark.set_in_image(in_image);
  }
  const FileChangeList list = CompareMarks(sides[0], sides[1]);
  return list.changes().empty() ? "same" : FileChange::Kind_Name(list.changes(0).kind());
}

TEST(CompareMarks, SeesThroughToTheImage) {
  EXPECT_EQ(ChangeBetween("", "a", false), "ADDED");
  EXPECT_EQ(ChangeBetween("", "a", true), "MODIFIED");
  EXPECT_EQ(ChangeBetween("", "-", true), "REMOVED");
  EXPECT_EQ(ChangeBetween("-", "a", true), "ADDED");
  EXPECT_EQ(ChangeBetween("-", "-", true), "same");
  EXPECT_EQ(ChangeBetween("a", "", false), "REMOVED");
  EXPECT_EQ(ChangeBetween("a", "a", false), "same");
  EXPECT_EQ(ChangeBetween("", "/", true), "same");
  EXPECT_EQ(ChangeBetween("/", "a", false), "MODIFIED");
}

}  // namespace
}  // namespace bulkhead
