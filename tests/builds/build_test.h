// The fixture of tests that build templates, as a user would: from the command line.
#pragma once

#include "schemas/template.pb.h"
#include "tests/egress/egress_test.h"
#include "tests/support/sandbox_handle.h"

namespace bulkhead {

struct BuildSetup {
  int slots = 0;
  // Every version then costs a rehearsal, so only tests of what runs in a template have them.
  bool imprints = false;
  std::string vmm;     // As for On. Tests of many builds choose gVisor, which boots in no time.
  std::string config;  // More tables.
};

class BuildTest : protected MockInternet, public StackTest {
 protected:
  explicit BuildTest(const BuildSetup& build = {}) : StackTest(Adjusted(SetupWith(""), build)) {}

  static StackSetup Adjusted(StackSetup setup, const BuildSetup& build) {
    *std::next(std::ranges::find(setup.arguments, "--pool")) = std::to_string(build.slots);
    setup.config += Format("[worker]\nimprints = {}\n{}\n", build.imprints, build.config);
    return build.vmm.empty() ? setup : On(build.vmm, setup);
  }

  [[nodiscard]] size_t Fetches(std::string_view target) const {
    return std::ranges::count(origin_.requests, target,
                              [](const SeenRequest& seen) { return seen.head.target; });
  }

  static void OnHost(std::vector<std::string> argv) {
    const ProcessOutput output =
        Await(Capture({.argv = std::move(argv), .environment = CleanEnvironment()}));
    ASSERT_TRUE(output.status.ok()) << output.err;
  }

  // An OCI layout, in the folder "layout".
  void MakeBusyboxImage() const {
    OnHost({"python3", BULKHEAD_SOURCE_DIR "/tests/builds/make_image.py",
            stack_.work_folder() / "layout"});
  }

  void Write(const Path& name, std::string_view contents) const {
    MakeFolder((stack_.work_folder() / name).parent_path(), 0755);
    WriteFile(stack_.work_folder() / name, contents, 0644);
  }

  ProcessOutput TryBuild(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"template", "build"});
    return Loop::Run(Capture(stack_.CliCommand(arguments)));  // It may take longer than Cli waits.
  }

  // Its log.
  std::string Build(std::vector<std::string> arguments) const {
    const ProcessOutput output = TryBuild(std::move(arguments));
    if (!output.status.ok()) Fail(Code::kInternal, "the build failed:\n{}", output.err);
    return output.err;
  }

  static JobSpec Shell(const std::string& name, const std::string& script) {
    JobSpec spec;
    spec.set_template_(name);
    for (const char* word : {"sh", "-c"}) spec.add_command(word);
    spec.add_command(script);
    return spec;
  }

  std::string Output(const JobSpec& spec) {
    const Result result = stack_.Run(spec);
    EXPECT_EQ(result.exit_code(), 0) << ToJson(result);
    return result.stdout();
  }
};

}  // namespace bulkhead
