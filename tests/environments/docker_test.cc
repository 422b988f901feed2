#include "tests/builds/local_registry.h"

namespace bulkhead {
namespace {

constexpr const char* kComposeFile = R"(version: "3"
services:
  web:
    build: .
    command: httpd -f -p 80 -h /site
    ports: ["80:80"]
  client:
    image: git.test:5000/tiny:1
    depends_on: [web]
    command: sh -c 'until wget -qO- http://web/page; do sleep 1; done; wget -qO- http://api.test/allowed; wget -qO- http://other.test/denied; true'
)";

class Docker : public RegistryTest {
 protected:
  explicit Docker(const std::string& vmm = "microvm") : RegistryTest({.vmm = vmm}) {
    MakeBusyboxImage();
    StartRegistry();
    PushBusybox("tiny:1");
    Write("project/docker-compose.yml", kComposeFile);
    Write("project/Dockerfile",
          "FROM git.test:5000/tiny:1\nRUN mkdir /site && wget -qO /site/page "
          "http://api.test/in-build");
    id_ = Trim(Slowly({"sandbox", "create", "--template", "dev", "--snapshot-interval", "0",
                       "--allow", "git.test:5000", "--allow", "api.test"}));
    stack_.Cli({"sandbox", "cp", "project", id_ + ":"});
  }

  // It may take longer than Cli waits.
  std::string Slowly(const std::vector<std::string>& arguments) const {
    const ProcessOutput output = Loop::Run(Capture(stack_.CliCommand(arguments)));
    EXPECT_TRUE(output.status.ok()) << arguments.back() << '\n' << output.err;
    return output.out;
  }
  std::string Sh(const std::string& script) const {
    return Slowly({"sandbox", "exec", id_, "--timeout", "600", "--", "sh", "-c", script});
  }

  std::string id_;
};

TEST_F(Docker, ComposeBuildsAndRunsTwoServicesBehindTheGateway) {
  EXPECT_EQ(Sh("cd project && docker compose up -d web >&2 && docker compose run -T --rm client"),
            "hellohello");
  EXPECT_EQ(Fetches("/in-build"), 1);
  EXPECT_EQ(Fetches("/allowed"), 1);
  EXPECT_EQ(Fetches("/denied"), 0);
  EXPECT_THAT(stack_.Cli({"audit"}).out, HasSubstr("api.test:80/allowed"));
  EXPECT_THAT(stack_.Cli({"audit", "--denied"}).out, HasSubstr("other.test:80"));

  // A published port is reached from the machine and its containers, and takes nothing that leaves.
  EXPECT_EQ(Sh("curl -s localhost/page; curl -s http://api.test/past-the-port"), "hellohello");
  EXPECT_EQ(Fetches("/past-the-port"), 1);
  EXPECT_EQ(
      Sh(R"(docker run --rm git.test:5000/tiny:1 sh -c 'wget -qO- 172.17.0.1/page; wget -qO- api.test/alone; cat $SSL_CERT_FILE | grep -c BEGIN >/dev/null')"),
      "hellohello");
  EXPECT_EQ(Sh("echo 'int main() { return 0; }' | cc -x c - && ./a.out && echo compiled"),
            "compiled\n");
}

class DockerOnGvisor : public Docker {
 protected:
  DockerOnGvisor() : Docker("gvisor") {}
};

TEST_F(DockerOnGvisor, BuildsAndRunsOnTheMachinesNetworkAndRefusesCompose) {
  Sh("docker build -t web project && docker run -d web httpd -f -p 8000 -h /site");
  EXPECT_EQ(Sh("docker run web wget -qO- api.test/allowed"), "hello");
  Slowly({"sandbox", "pause", id_});
  EXPECT_EQ(Sh("curl -s localhost:8000/page"), "hello");
  EXPECT_THAT(Sh("! docker compose up 2>&1"), HasSubstr("--require-microvm"));
}

}  // namespace

}  // namespace bulkhead
