#include "tests/simulation/fleet/user.h"

#include "base/async/combinators.h"
#include "base/http/client.h"
#include "base/text/text.h"
#include "schemas/admin.pb.h"
#include "store/jetstream/jetstream.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {

JobSpec Work(const std::string& name, Duration time, size_t padding) {
  JobSpec spec;
  spec.set_id(name);
  for (const std::string& word :
       {std::string("work"), name, std::to_string(time / 1ms), std::to_string(padding)})
    spec.add_command(word);
  return spec;
}

JobSpec WithEgress(JobSpec spec) {
  spec.mutable_egress()->set_public_internet(true);
  return spec;
}

std::string DiaryIn(const Result& result) { return std::string(Cut(result.stdout(), '\n').first); }

User::User(std::string tenant, std::string key, std::vector<std::string> apis)
    : tenant_(std::move(tenant)),
      key_(std::move(key)),
      apis_(std::move(apis)),
      results_(
          nats_.Subscribe(Format("bulkhead.results.{}.*", tenant_), [this](NatsMessage result) {
            const auto job = FromJson<Job>(result.data);
            published_.emplace(job.id(), job);
          })) {}

Task<> User::SubmitOverNats(JobSpec spec) {
  TheWorld().history.Tell(Format("{} publishes {}", tenant_, spec.id()));
  co_await WithDeadline(5s, "connecting", nats_.WaitUntilConnected());
  co_await JetStream(nats_).Publish({.subject = "bulkhead.jobs." + tenant_, .data = ToJson(spec)});
}

Task<Job> User::AwaitEnd(std::string id) {
  for (;;) {
    Job job = co_await Retry([&] { return Call<Job>("GET", "/v1/jobs/" + id + "?wait=30"); });
    if (job.state() == Job::FINISHED) co_return job;
  }
}

Task<Result> User::Exec(const std::string& id, JobSpec spec) {
  spec.clear_id();
  return Call<Result>("POST", PathOf(id) + "/exec", ToJson(spec));
}

Task<Sandbox> User::RollBack(const std::string& id, const std::string& snapshot_id) {
  RollbackRequest request;
  request.set_snapshot_id(snapshot_id);
  return Call<Sandbox>("POST", PathOf(id) + "/rollback", ToJson(request));
}

Task<Sandbox> User::Fork(std::string id) {
  co_return (co_await Call<SandboxList>("POST", PathOf(id) + "/fork")).sandboxes().at(0);
}

Task<std::string> User::Fetch(std::string method, std::string path, std::string body) {
  World& world = TheWorld();
  const std::string request = Format("{} {} {}", tenant_, method, path);
  world.history.Tell(request);
  RequestHead head{std::move(method), std::move(path)};
  head.headers.Add("Authorization", "Bearer " + key_);
  head.headers.Add("Content-Type", "application/json");
  HttpClient api({world.chance.Among(apis_), 7420});
  std::optional<HttpClient::Reply> reply;
  if (const auto error = co_await Failure(StoreResult(
          WithDeadline(120s, "the request", api.Fetch(std::move(head), body)), reply))) {
    world.history.Tell(Format("{}: {}", request, error->what()));
    throw Error(Code::kUnavailable, error->what());
  }
  const bool refused = reply->head.status >= 300;
  world.history.Tell(
      Format("{}: {} {}", request, reply->head.status, refused ? Trim(reply->body) : ""));
  if (!refused) co_return std::move(reply->body);
  const ErrorDetail error = FromJson<ErrorReply>(reply->body).error();
  throw Error(CodeFromName(error.code()), error.message());
}

}  // namespace bulkhead::simulation
