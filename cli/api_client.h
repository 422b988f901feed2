// The commands' client of the REST API.
#pragma once

#include <functional>

#include "base/http/client.h"
#include "base/http/events.h"
#include "base/io/process.h"
#include "base/messages.h"
#include "cli/terminal/waiting.h"
#include "schemas/config.pb.h"
#include "schemas/job.pb.h"

namespace bulkhead {

struct ApiAccess {
  std::string url;
  std::string key;
};

// From BULKHEAD_URL and BULKHEAD_API_KEY, or else the stack that runs in the default data folder.
std::optional<ApiAccess> FindApi();
// The same, but its absence is an error that says how to start one.
ApiAccess RequireApi();

// Where clients find an api that listens at `address`. Over TLS, that is by the name in its
// certificate.
std::string ApiUrl(const Config& config, Endpoint address);
// What points Bulkhead's commands and E2B's SDKs at an api.
Environment ClientVariables(const Config& config, const ApiAccess& access);

// An error reply is thrown as the Error that it was on the server.
class ApiClient {
 public:
  explicit ApiClient(const ApiAccess& access);

  template <class Reply>
  Task<Reply> Call(std::string method, std::string target, std::string body = {}) {
    co_return FromJson<Reply>(co_await Fetch(method, target, body), UnknownFields::kKeep,
                              /*most_values=*/SIZE_MAX);
  }

  Task<Job> Submit(JobSpec spec);
  Task<Job> GetJob(const std::string& id);
  // These two wait through a restart of the server.
  Task<Job> AwaitResult(const std::string& id);
  // The job, without its output, if the stream got as far as its end.
  Task<std::optional<Job>> ReadLogs(const std::string& id, bool follow,
                                    const std::function<void(const ServerEvent&)>& show);
  // Each finished job of a batch from `offset` on, as a line of JSON. It goes on after an
  // interruption.
  Task<> ReadResults(const std::string& batch, uint32_t offset, bool follow,
                     const std::function<void(std::string_view)>& take);
  // To the stream's end. After an interruption it goes on from the last event that had an id.
  Task<> ReadEvents(const std::string& target, const std::function<void(const ServerEvent&)>& show);

  // For a reply that is read as it comes, whatever its status.
  Task<std::unique_ptr<HttpClient::Exchange>> Post(std::string target, std::string body,
                                                   Headers headers = {});
  // The connection, once the server has agreed to carry a port's bytes over it.
  Task<std::unique_ptr<HttpClient::Exchange>> Tunnel(const std::string& target);
  Task<> Upload(const std::string& target, Fd file);
  Task<> Download(const std::string& target, const std::function<void(std::string_view)>& take);

 private:
  Task<std::unique_ptr<HttpClient::Exchange>> Open(RequestHead head, int wanted_status = 200);
  RequestHead Head(const std::string& method, const std::string& target) const;
  Task<std::string> Fetch(const std::string& method, const std::string& target,
                          const std::string& body);

  Url url_;
  std::string key_;
  HttpClient http_;
};

// A command's one request, to the api that RequireApi finds.
template <class Reply>
Task<Reply> Ask(std::string method, std::string target, std::string body = {},
                std::string waits_for = "the server") {
  ApiClient api(RequireApi());
  co_return co_await WaitFor(std::move(waits_for), api.Call<Reply>(method, target, body));
}

// Up to `limit` entries of a list. `target` ends with "?" or "&".
template <class List>
Task<List> AskForPages(std::string target, uint32_t limit, int (List::*size)() const) {
  List list;
  do {
    const auto page = co_await Ask<List>(
        "GET",
        Format("{}limit={}&pageToken={}", target, limit - (list.*size)(), list.next_page_token()));
    list.clear_next_page_token();
    list.MergeFrom(page);
  } while (!list.next_page_token().empty() && std::cmp_less((list.*size)(), limit));
  co_return list;
}

Task<std::string> NewSignInLink(ApiAccess access);

// Adds the way out, where the command line has one that the server does not know of.
[[noreturn]] void FailAsReplied(int status, const std::string& body);
std::string JobPath(std::string_view id);
std::string BatchPath(std::string_view id);

// Gives it an id if it has none, so that it can be sent again after a lost reply.
void MakeRepeatable(JobSpec& spec);

}  // namespace bulkhead
