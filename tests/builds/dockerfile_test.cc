#include "tests/builds/local_registry.h"
#include "tests/e2b/e2b_test.h"

namespace bulkhead {
namespace {

class Dockerfiles : public BuildTest {};

TEST_F(Dockerfiles, StagesMountsAndAddWorkOnTheUsualBackend) {
  MakeBusyboxImage();
  stack_.Cli({"secret", "set", "token", "--host", "api.test"}, "the-real-token");
  Write("lock", "locked\n");
  Write("packed/inner", "unpacked\n");
  OnHost({"tar", "-C", stack_.work_folder() / "packed", "-czf", stack_.work_folder() / "files.tgz",
          "."});
  const std::string dockerfile = R"docker(FROM oci:layout AS build
ARG ROUND
RUN --mount=type=cache,target=/cache --mount=source=lock,target=/in/lock <<END
set -e
echo $ROUND >>/cache/rounds
cat /cache/rounds /in/lock >/out
! echo 2>/dev/null >/in/lock
END
FROM base
RUN --mount=type=secret,id=token curl -sf -H "Authorization: Bearer $(cat /run/secrets/token)" https://api.test/private
RUN --network=none ! curl -sf https://api.test/cut-off
RUN <<END
#!/usr/bin/python3
import os; os.mkdir("/run/sshd")
END
COPY --from=build /out /srv/
ADD files.tgz http://other.test/page /srv/
ENTRYPOINT ["cat"]
CMD ["/srv/out"]
)docker";
  Write("Dockerfile", dockerfile);
  Build({"app", "--secret", "token", "--allow", "other.test", "--build-arg", "ROUND=one"});
  EXPECT_EQ(
      Output(Shell("app",
                   "cd /srv; cat inner page; echo; ls -d /run/s* /in /cache 2>/dev/null; true")),
      "unpacked\nhello\n/run/sshd\n");
  EXPECT_EQ(stack_.Cli({"run", "--template", "app", "--entrypoint"}).out, "one\nlocked\n");
  EXPECT_EQ(stack_.Cli({"run", "--template", "app", "--entrypoint", "/srv/page"}).out, "hello");
  const auto asked = std::ranges::find(origin_.requests, "/private",
                                       [](const SeenRequest& seen) { return seen.head.target; });
  ASSERT_NE(asked, origin_.requests.end());
  EXPECT_EQ(asked->header("Authorization"), "Bearer the-real-token");
  EXPECT_EQ(Fetches("/cut-off"), 0);

  Build({"app", "--target", "build", "--build-arg", "ROUND=two"});
  EXPECT_EQ(Output(Shell("app", "cat /out; ls -d /in /cache 2>/dev/null; true")),
            "one\ntwo\nlocked\n");
  Build({"app", "--target", "build", "--build-arg", "ROUND=three"});
  EXPECT_EQ(Output(Shell("app", "cat /out")), "one\ntwo\nthree\nlocked\n");

  Write("Dockerfile", "FROM scratch\nADD --checksum=sha256:00 http://other.test/page /");
  EXPECT_THAT(TryBuild({"app"}).err, HasSubstr("Its checksum is sha256:2cf24dba"));
}

TEST_F(Dockerfiles, OnBaseTheJobsUserCanWorkInWhatTheRecipeMade) {
  Write("Dockerfile",
        "FROM base\nWORKDIR /app\nCOPY . .\nCOPY Dockerfile /etc/app/\nCOPY Dockerfile "
        "/usr/bin/\nRUN git status && mkdir made");
  OnHost({"git", "init", "--quiet", stack_.work_folder()});
  Build({"app"});
  EXPECT_EQ(Output(Shell("app",
                         "echo >out.txt; echo >made/f; git status --short; stat -c %U /etc/app "
                         "/usr/bin /usr/bin/Dockerfile")),
            "?? Dockerfile\n?? made/\n?? out.txt\nroot\nroot\nroot\n");
}

TEST_F(Dockerfiles, ASnapshotBecomesATemplate) {
  const auto sandbox =
      SandboxHandle::Create(stack_, R"({"memoryMib": 256, "env": {"OWN": "private"}})");
  sandbox.Sh("echo made >f; sudo rm /usr/bin/zip");
  stack_.Cli({"sandbox", "snapshot", sandbox.id(), "--name", "ready"});
  sandbox.Sh("echo later >f");
  Build({"ready", "--snapshot", "ready"});
  stack_.Cli({"sandbox", "delete", sandbox.id()});
  ASSERT_TRUE(stack_.Cli({"sandbox", "delete-snapshot", "ready"}).status.ok());
  const auto copy = SandboxHandle::Create(stack_, R"({"template": "ready"})");
  EXPECT_EQ(copy.Sh("cat f; id -un; command -v zip; echo ${OWN:-none}"), "made\nuser\nnone\n");
  EXPECT_EQ(copy.Get().memory_mib(), 256);
}

class Conformance : public RegistryTest {
 protected:
  Conformance() : RegistryTest({.vmm = "gvisor"}) {}
};

TEST_F(Conformance, EachDockerfileGivesWhatBuildahGives) {
  const std::optional<Path> buildah = FindProgram("buildah");
  if (!buildah || geteuid() != 0) GTEST_SKIP() << "it needs buildah, and root for that";
  StartRegistry();
  EXPECT_TRUE(RunClient(stack_, "tests/builds/conformance.py", {BulkheadBinary(), *buildah})
                  .ends_with("20 of 20 agree\n"));
}

}  // namespace

}  // namespace bulkhead
