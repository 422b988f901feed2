// A real S3 server.
#pragma once

#include "base/io/process.h"
#include "base/io/socket.h"
#include "base/text/text.h"
#include "schemas/config.pb.h"
#include "tests/support/async.h"
#include "tests/support/test_host.h"

namespace bulkhead {

// SeaweedFS, on its usual ports: the network is this program's own.
class Weed {
 public:
  explicit Weed(const Path& program) {
    WriteFile(folder_ / "s3.json", R"({"identities": [{"name": "test", "actions": ["Admin"],
        "credentials": [{"accessKey": "key", "secretKey": "the-secret"}]}]})");
    // Its parts meet at sockets in /tmp, where those of any other instance would answer instead.
    Command command{.argv = {FindProgram("bwrap").value(), "--die-with-parent", "--dev-bind", "/",
                             "/", "--bind", folder_.path(), "/tmp", "--ro-bind", program,
                             "/tmp/weed", "--chdir", "/tmp", "./weed"}};
    for (const std::string_view argument :
         Split("server -ip=127.0.0.1 -dir=. -master.peers=none -master.telemetry=false "
               "-master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 -s3 "
               "-s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.socket "
               "-filer.localSocket=filer.socket",
               ' ')) {
      command.argv.emplace_back(argument);
    }
    process_.emplace(command);
    Await(Retry([] { return Connect({"127.0.0.1", 8333}); }, Patiently(60s)));
  }

  static Config::S3 Settings() {
    Config::S3 config;
    config.set_endpoint("http://127.0.0.1:8333");
    config.set_bucket("blobs");
    config.set_prefix("/our fleet/");
    config.set_access_key("key");
    config.set_secret_key("the-secret");
    return config;
  }

  static std::string Toml() {
    const Config::S3 s3 = Settings();
    return Format("[s3]\nendpoint = '{}'\nbucket = '{}'\naccess_key = '{}'\nsecret_key = '{}'",
                  s3.endpoint(), s3.bucket(), s3.access_key(), s3.secret_key());
  }

 private:
  TemporaryFolder folder_;
  std::optional<Process> process_;
};

}  // namespace bulkhead
