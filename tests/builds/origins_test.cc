// Every kind of thing that a recipe can start from.
#include <fcntl.h>

#include "base/bytes.h"
#include "base/text/base64.h"
#include "tests/builds/local_registry.h"

namespace bulkhead {
namespace {

class Origins : public BuildTest {
 protected:
  // Of the images that the stack keeps, all of which root in a VM could read.
  bool AnyImageHolds(std::string_view text) const {
    for (const auto& file :
         std::filesystem::directory_iterator(stack_.data_folder() / "workers/worker-1/templates")) {
      const Fd disk = OpenFile(file, O_RDONLY);
      for (const auto& [offset, length] : DataExtents(disk.get())) {
        if (ReadAt(disk.get(), offset, length).find(text) != std::string::npos) return true;
      }
    }
    return false;
  }
};

TEST_F(Origins, ADockerfileOnBaseInstallsFromMockOrigins) {
  OnHost({"python3", BULKHEAD_SOURCE_DIR "/tests/builds/make_packages.py", folder_.path()});
  origin_.handler = [this](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    Path file = folder_ / (request.header("Host") + request.head.target);
    const bool index = file.filename().empty();
    if (index) file /= "index.html";
    const std::string response =
        Exists(file)
            ? MockOrigin::Response(ReadFile(file), index ? "Content-Type: text/html\r\n" : "")
            : MockOrigin::Response("", "", 404);
    co_await peer.stream.Write(response);
  };
  Write("my app/Dockerfile", ReplaceAll(R"(from base
# Where the packages are.
ARG PIP_INDEX_URL
ARG npm_config_registry=https://npm.test
RUN rm -f /etc/apt/sources.list.d/* && groupadd plums && usermod -aG plums user && \
    yes forgotten | tr a-z A-Z | head -c 8M >/key && sync && rm /key && \
    echo "deb [trusted=yes] https://apt.test /" >/etc/apt/sources.list
WORKDIR /app
COPY main.py lib/ ./
ENV GREETING="hello there"
USER user
ARG TARGETARCH
RUN echo $TARGETARCH $(id -Gn) >~/step
)",
                                        "\n", "\r\n"));
  Write("my app/main.py", "print('our own main.py')");
  Write("my app/lib/nested/dice.py", "print('dice')");
  Build({"app", "my app", "--build-arg", "PIP_INDEX_URL=https://pypi.test/simple", "--apt", "plum",
         "--pip", "plum>=1,<2", "--npm", "@plum/core", "--preload", "xml.dom.minidom,token"});

  EXPECT_EQ(
      Output(Shell(
          "app",
          R"(cat /usr/share/plum; python3 -m plum; node --input-type=module -e 'import "@plum/core/index.js"'
    python3 main.py; python3 nested/dice.py; echo "$GREETING|$PIP_INDEX_URL"; id -Gn; pwd; cat ~/step)")),
      "plum from apt\nplum from pip\nplum from npm\nour own main.py\ndice\nhello "
      "there|\nuser plums\n/app\namd64 user plums\n");

  EXPECT_GT(Fetches("/@plum%2fcore"), 0);  // The gateway left the path as it was.

  JobSpec spec = Python(
      "import sys; print('xml.dom.minidom' in sys.modules); import token; print(token.MINE)\n"
      "import main, os; print(len(os.getgroups()))");
  AddFile(spec, "token.py", "MINE = 7");
  spec.set_template_("app");
  EXPECT_EQ(Output(spec), "True\n7\nour own main.py\n2\n");
  AddFile(spec, "/app/main.py", "");
  EXPECT_EQ(stack_.Http("POST", "/v1/jobs", ToJson(spec)).head.status, 400);

  EXPECT_TRUE(AnyImageHolds("our own main.py"));
  EXPECT_FALSE(AnyImageHolds("FORGOTTEN"));
}

class Archives : public BuildTest {
 protected:
  Archives() : BuildTest({.imprints = true}) {}
};

TEST_F(Archives, OfAnImageWithoutPythonOrGlibcRunJobs) {
  MakeBusyboxImage();
  const Path work = stack_.work_folder();
  OnHost({"tar", "-C", work / "layout", "-cf", work / "oci.tar", "."});
  OnHost({"skopeo", "--insecure-policy", "copy", "oci:" + (work / "layout").native(),
          "docker-archive:" + (work / "saved.tar").native() + ":busybox:1"});
  Build({"archive", "--from", "oci-archive:oci.tar"});
  Build({"saved", "--from", "docker-archive:" + (work / "saved.tar").native(), "--memory", "256",
         "--vcpus", "2", "--disk", "16"});
  for (const char* name : {"archive", "saved"}) {
    EXPECT_EQ(Output(Shell(name, "ls; pwd; id -u; echo $FRUIT")), "kept\n/srv\n0\na=plum\n");
  }
  EXPECT_THAT(
      Output(Shell(
          "saved",
          "nproc; grep MemTotal /proc/meminfo; head -c 17000000 /dev/zero >big || echo full")),
      testing::MatchesRegex("2\nMemTotal: +2[0-9]{5} kB\nfull\n"));
  EXPECT_EQ(Output(WithEgress(Shell("archive", "wget -qO- http://api.test/"),
                              R"({"allow": [{"host": "api.test"}]})")),
            "hello");
  JobSpec python = Python("pass");
  python.set_template_("archive");
  EXPECT_EQ(stack_.Run(python).exit_code(), 127);
}

class ImageRegistry : public RegistryTest {
 protected:
  // It takes only the token that api.test gives for a password.
  ImageRegistry() {
    MakeBusyboxImage();
    OnHost({"sh", "-ec", R"(cd "$0"
      encode() { basenc -w0 --base64url | tr -d =; }
      chain=$(openssl x509 -in certificate.pem -outform der | base64 -w0)
      header=$(printf '{"typ": "JWT", "alg": "RS256", "x5c": ["%s"]}' "$chain" | encode)
      claims=$(echo '{"iss": "api.test", "aud": "git.test", "exp": 9999999999, "access":
        [{"type": "repository", "name": "tiny", "actions": ["pull", "push"]}]}' | encode)
      signature=$(printf %s "$header.$claims" | openssl dgst -sha256 -sign key.pem | encode)
      printf %s "$header.$claims.$signature" >token)",
            folder_.path()});
    const std::string token = ReadFile(folder_ / "token");
    origin_.handler = [token](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
      const bool known = request.header("Authorization") == "Basic " + ToBase64("robot:password");
      const std::string response =
          known ? MockOrigin::Response(Format(R"({{"token": {}}})", JsonQuote(token)))
                : MockOrigin::Response("", "", 401);
      co_await peer.stream.Write(response);
    };
    StartRegistry(R"(auth:
  token: {realm: "https://api.test/token", service: git.test, issuer: api.test, rootcertbundle: origin-ca.pem})");
    PushBusybox("tiny:1", {"--dest-registry-token", token, "--digestfile", folder_ / "digest"});
  }
};

TEST_F(ImageRegistry, APullPassesTheGatewayAndSoDoesItsRedirect) {
  stack_.Cli(
      {"secret", "set", "login", "--basic", "robot", "--host", "git.test", "--host", "api.test"},
      "password");
  // Beside a digest, the tag counts for nothing.
  const std::string image = "git.test:5000/tiny:2@" + ReadFile(folder_ / "digest");
  const std::vector<std::string> pull = {"tiny",     "--from",        image,
                                         "--allow",  "git.test:5000", "--allow",
                                         "api.test", "--secret",      "login"};
  Build(pull);
  EXPECT_EQ(Output(Shell("tiny", "cat kept")), "kept\n");
  registry_.reset();
  EXPECT_THAT(Build(pull), HasSubstr(image + " (cached)"));

  // A public registry sends the client on to a name whose address is the host's loopback.
  resolver_.records["inside.test"] = {"127.0.0.1"};
  origin_.handler = [](const SeenRequest& request, MockOrigin::Peer peer) -> Task<> {
    const std::string response =
        request.head.target == "/v2/"
            ? MockOrigin::Response("{}")
            : MockOrigin::Response("", "Location: https://inside.test/private\r\n", 307);
    co_await peer.stream.Write(response);
  };
  const ProcessOutput refused = TryBuild({"tiny", "--from", "api.test/tiny"});
  EXPECT_EQ(refused.status.code, 1);
  EXPECT_THAT(refused.err, testing::ContainsRegex("gateway denied.*inside.test"));
  EXPECT_GT(Fetches("/v2/tiny/manifests/latest"), 0);
  EXPECT_EQ(Fetches("/private"), 0);
}

}  // namespace
}  // namespace bulkhead
