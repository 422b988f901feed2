// Debian's docker-registry at git.test:5000, which the stack resolves to loopback.
#pragma once

#include "base/io/socket.h"
#include "tests/builds/build_test.h"

namespace bulkhead {

class RegistryTest : public BuildTest {
 protected:
  // Its key and certificate are in folder_, and the mock origin's authority has signed that.
  explicit RegistryTest(const BuildSetup& build = {}) : BuildTest(build) {
    WriteFile(folder_ / "ca.key", origin_.identity.key);
    OnHost({"sh", "-ec", R"(cd "$0"
      openssl req -newkey rsa:2048 -nodes -keyout key.pem -subj /CN=git.test -addext subjectAltName=DNS:git.test |
        openssl x509 -req -CA origin-ca.pem -CAkey ca.key -copy_extensions copy -out certificate.pem)",
            folder_.path()});
  }

  void StartRegistry(std::string_view more_config = {}) {
    WriteFile(folder_ / "registry.yml", R"(version: 0.1
storage: {filesystem: {rootdirectory: stored}}
http: {addr: "127.0.0.1:5000", tls: {certificate: certificate.pem, key: key.pem}}
)" + std::string(more_config));
    registry_.emplace(Command{.argv = {"/usr/bin/docker-registry", "serve", "registry.yml"},
                              .folder = folder_.path()});
    EXPECT_TRUE(
        Eventually([] { return !Await(Failure(Connect(Endpoint::Parse("127.0.0.1:5000")))); }));
  }

  // The image of MakeBusyboxImage.
  void PushBusybox(const std::string& name, std::vector<std::string> options = {}) const {
    options.insert(options.begin(),
                   {"skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false"});
    options.push_back("oci:" + (stack_.work_folder() / "layout").native());
    options.push_back("docker://127.0.0.1:5000/" + name);
    OnHost(std::move(options));
  }

  std::optional<Process> registry_;
};

}  // namespace bulkhead
