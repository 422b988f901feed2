// A real Squid on loopback, which asks for a password.
#pragma once

#include <unistd.h>

#include "base/io/process.h"
#include "base/io/socket.h"
#include "base/text/format.h"
#include "tests/support/async.h"
#include "tests/support/local_servers.h"

namespace bulkhead {

class Squid {
 public:
  Squid() {
    using std::filesystem::perms;
    std::filesystem::permissions(folder_.path(),
                                 perms::all);  // Under root it becomes another user.
    const std::string hash =
        Await(Capture({.argv = {"openssl", "passwd", "-apr1", "p@ss:word"}})).out;
    WriteFile(folder_ / "users", "gateway:" + hash, 0644);
    WriteFile(folder_ / "squid.conf",
              Format(R"(http_port 127.0.0.1:{0}
        auth_param basic program /usr/lib/squid/basic_ncsa_auth {1}/users
        acl known proxy_auth REQUIRED
        http_access allow known
        access_log stdio:{1}/access.log
        cache_log {1}/cache.log
        pid_filename none
        cache deny all
        cache_mem 0
        pinger_enable off
        dns_nameservers 127.0.0.1
        visible_hostname proxy.test
        )",
                     port_, folder_.path().native()),
              0644);
    process_.emplace(Command{.argv = {"/usr/sbin/squid", "-N", "-n", Format("test{}", getpid()),
                                      "-f", folder_ / "squid.conf"}});
    Await(Retry([this] { return Connect({"127.0.0.1", port_}); }, 60s));
  }

  uint16_t port() const { return port_; }
  std::string url() const { return Format("http://gateway:p%40ss%3Aword@127.0.0.1:{}", port_); }
  // It has a line for each tunnel that has ended.
  std::string Log() const { return ReadFile(folder_ / "access.log"); }

 private:
  const TemporaryFolder folder_;
  const uint16_t port_ = FreePort();
  std::optional<Process> process_;
};

}  // namespace bulkhead
