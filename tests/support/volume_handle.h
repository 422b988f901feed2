// One volume of a running stack, driven over REST. Calls throw unless they succeed.
#pragma once

#include "base/error.h"
#include "base/http/message.h"
#include "base/messages.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

class VolumeHandle {
 public:
  // Creates it.
  VolumeHandle(RunningStack& stack, std::string name) : stack_(stack), name_(std::move(name)) {
    Check(stack_.Http("POST", "/v1/volumes", Format(R"({{"name": "{}"}})", name_)));
  }

  std::string Fetch(const std::string& method, const std::string& rest,
                    const std::string& body = {}) const {
    return Check(stack_.Http(method, "/v1/volumes/" + name_ + rest, body));
  }
  void Put(const std::string& path, const std::string& bytes) const {
    Fetch("PUT", "/files?path=" + PercentEncode(path), bytes);
  }
  std::string Get(const std::string& path) const {
    return Fetch("GET", "/files?path=" + PercentEncode(path));
  }
  const std::string& name() const { return name_; }
  VolumeVersion Latest() const { return FromJson<Volume>(Fetch("GET", "")).latest(); }

  // These two mount it at /v.
  JobSpec In(JobSpec spec, bool read_only = false, uint32_t version = 0) const {
    VolumeMount& mount = *spec.add_volumes();
    mount.set_name(name_);
    mount.set_path("/v");
    mount.set_read_only(read_only);
    mount.set_version(version);
    return spec;
  }
  std::string SandboxJson(std::string_view more = {}) const {
    return Format(R"({{"volumes": [{{"name": "{}", "path": "/v"}}]{}}})", name_, more);
  }

 private:
  static std::string Check(HttpClient::Reply reply) {
    if (reply.head.status != 200)
      Fail(Code::kInternal, "HTTP {}: {}", reply.head.status, reply.body);
    return std::move(reply.body);
  }

  RunningStack& stack_;
  std::string name_;
};

}  // namespace bulkhead
