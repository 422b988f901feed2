// The built-in template `data`. There is no network here, so ./dev has built its image already.
#include "tests/builds/build_test.h"

namespace bulkhead {
namespace {

class Data : public BuildTest {
 protected:
  Data() : BuildTest({.imprints = true}) {}
};

TEST_F(Data, TheExampleReturnsAPlotAndEveryJobHasItsOwnRandomness) {
  const Path example = BULKHEAD_SOURCE_DIR "/examples/plot";
  Write("rain.csv", ReadFile(example / "rain.csv"));
  const ProcessOutput output = stack_.Cli({"run", example / "plot.py", "--template", "data",
                                           "--file", "rain.csv", "--collect", "*.png"});
  EXPECT_THAT(output.out, testing::HasSubstr("The wettest is Bergen")) << output.err;
  EXPECT_TRUE(ReadFile(stack_.work_folder() / "rain.png").starts_with("\x89PNG"));

  JobSpec spec = Python(R"(import random, numpy, pandas, scipy.stats
print(numpy.random.random(), numpy.random.default_rng().random(), scipy.stats.norm.rvs(), random.random(),
      pandas.Series(range(10**5)).sample(3).sum(), sep="\n"))");
  spec.set_template_("data");
  const std::string draws = Output(spec) + Output(spec);
  const std::vector<std::string_view> lines = Split(Trim(draws), '\n');
  EXPECT_EQ(std::set(lines.begin(), lines.end()).size(), 10) << draws;
}

TEST_F(Data, AJobThatLeavesAFileOpenLosesNothing) {
  // The function ties the globals into a cycle, which only the garbage collector can free.
  JobSpec spec = Python(R"(def unused(): pass
class Last:
    def __del__(self): print('finalized', unused.__name__)
last = Last()
left_open = open('/dev/stdout', 'w')
left_open.write('kept ' * 2))");
  spec.set_template_("data");
  EXPECT_THAT(Output(spec), testing::AllOf(testing::HasSubstr("kept kept"),
                                           testing::HasSubstr("finalized unused")));
}

}  // namespace
}  // namespace bulkhead
