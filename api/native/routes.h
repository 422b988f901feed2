// Bulkhead's own REST API: Protobuf's JSON mapping, behind a bearer key.
#pragma once

#include "api/client/agent_call.h"
#include "api/client/system.h"
#include "api/json_reply.h"
#include "base/async/offload.h"
#include "base/http/server.h"
#include "base/metrics.h"

namespace bulkhead {

std::string_view BearerKey(const HttpRequest& request);

// An authenticated request.
struct Call {
  // An unknown field is an error. The body may be Protobuf if its Content-Type says so.
  template <class T>
  Task<T> Body() {
    co_return co_await Parse<T>(co_await http.ReadBody(kMaxRequestBytes));
  }
  template <class T>
  Task<T> OptionalBody() {
    std::string body = co_await http.ReadBody(kMaxRequestBytes);
    co_return body.empty() ? T() : co_await Parse<T>(std::move(body));
  }
  template <class T>
  Task<T> Parse(std::string body) {
    const bool binary = HasBinaryBody();
    const size_t size = body.size();
    co_return co_await OffloadIfLarge(size, [body = std::move(body), binary] {
      return binary ? FromBinary<T>(body, UnknownFields::kRefuse) : FromJson<T>(body);
    });
  }

  bool HasBinaryBody() const {
    return http.head.headers.Get("Content-Type").value_or("").ends_with("protobuf");
  }

  // These read the query, and throw kInvalidArgument for a value of the wrong kind.
  std::optional<std::string> Text(const std::string& name) const;
  uint64_t Number(const std::string& name, uint64_t otherwise) const;
  bool Flag(const std::string& name, bool otherwise) const;
  std::optional<uint32_t> SmallNumber(const std::string& name) const;
  // Those of the form name[KEY]=VALUE.
  std::map<std::string, std::string> Pairs(const std::string& name) const;
  // The value of an enum, by its name in any case.
  template <class Enum>
  std::optional<Enum> Choice(const std::string& name) const {
    const std::optional<int> number = Choice(name, *google::protobuf::GetEnumDescriptor<Enum>());
    return number ? std::optional(static_cast<Enum>(*number)) : std::nullopt;
  }
  std::optional<int> Choice(const std::string& name,
                            const google::protobuf::EnumDescriptor& type) const;
  // It must be given, in UTF-8.
  std::string FilePath(const std::string& name) const;
  // `mode`, in octal.
  std::optional<uint32_t> FileMode() const;
  // `wait`, in seconds.
  Duration Wait() const;

  // The body's, or the header's, or nothing. Throws kInvalidArgument if they differ.
  std::string IdempotencyKey(const std::string& in_body) const;

  // `allTenants`, which takes an admin key.
  bool AllTenants() const;
  SandboxKey SandboxInPath() const;
  // Of that sandbox. It is only a look for a viewer, and with `wake=false`.
  Task<AgentCall> AskAgent(guest::Request request) const;

  System& system;
  HttpRequest& http;
  Caller caller;
  // For the activity log: what the path does not name, and another tenant whose log should have it.
  std::vector<std::string> made;
  std::optional<Tenant> concerns;
};

template <class T>
Task<HttpResponse> Reply(int status, T message) {
  return JsonReply(status, std::make_shared<T>(std::move(message)));
}

class NativeRoutes {
 public:
  using Handler = Task<HttpResponse> (*)(Call&);

  NativeRoutes(Router& router, System& system) : router_(router), system_(system) {}
  using KeyReader = std::string (*)(const HttpRequest&);
  // The caller has a bearer's key or the console's session, unless `read_key` is given.
  void Add(const std::string& method, const std::string& pattern, Handler handler,
           KeyReader read_key = nullptr);

  // For routes that admit callers in a way of their own.
  Router& router() { return router_; }
  System& system() { return system_; }

 private:
  Router& router_;
  System& system_;
  Counter requests_{"bulkhead_http_requests_total", "Requests to the API."};
};

// All of the groups below, /mcp, and the OpenAPI document that describes them.
void AddNativeRoutes(NativeRoutes& routes);

void AddJobRoutes(NativeRoutes& routes);
void AddBatchRoutes(NativeRoutes& routes);
void AddSandboxRoutes(NativeRoutes& routes);
void AddSnapshotRoutes(NativeRoutes& routes);
void AddProcessRoutes(NativeRoutes& routes);
void AddInterpreterRoutes(NativeRoutes& routes);
void AddFileRoutes(NativeRoutes& routes);
// The proxy also takes a sandbox's access token in place of a key.
void AddPortRoutes(NativeRoutes& routes);
void AddVolumeRoutes(NativeRoutes& routes);
void AddTemplateRoutes(NativeRoutes& routes);
void AddPoolRoutes(NativeRoutes& routes);
void AddKeyRoutes(NativeRoutes& routes);
void AddTenantRoutes(NativeRoutes& routes);
void AddStorageKeyRoutes(NativeRoutes& routes);
void AddEgressRoutes(NativeRoutes& routes);

}  // namespace bulkhead
