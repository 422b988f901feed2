// A tenant's use of a simulated fleet, over REST and NATS.
#pragma once

#include "base/async/task.h"
#include "base/clients/nats.h"
#include "base/messages.h"
#include "schemas/job.pb.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead::simulation {

// The program of fake_guest.h, as a job of that name.
JobSpec Work(const std::string& name, Duration time = 10ms, size_t padding = 0);
JobSpec WithEgress(JobSpec spec);
// What its guest's diary held when the program ended.
std::string DiaryIn(const Result& result);

class User {
 public:
  // Each request goes to one of `apis`, by chance.
  User(std::string tenant, std::string key, std::vector<std::string> apis);

  // A refusal is thrown with its code, and no answer as kUnavailable.
  template <class Reply>
  Task<Reply> Call(std::string method, std::string path, std::string body = {}) {
    co_return FromJson<Reply>(co_await Fetch(std::move(method), std::move(path), std::move(body)));
  }

  Task<Job> Submit(const JobSpec& spec) { return Call<Job>("POST", "/v1/jobs", ToJson(spec)); }
  // Ends once JetStream has acknowledged it.
  Task<> SubmitOverNats(JobSpec spec);
  Task<Job> GetJob(const std::string& id) { return Call<Job>("GET", "/v1/jobs/" + id); }
  Task<Job> Cancel(const std::string& id) {
    return Call<Job>("POST", "/v1/jobs/" + id + "/cancel");
  }
  // Asks again through any outage.
  Task<Job> AwaitEnd(std::string id);
  // Each time that a job's result came over NATS.
  const std::multimap<std::string, Job>& published() const { return published_; }

  Task<Sandbox> Create(const SandboxSpec& spec = {}, const std::string& query = {}) {
    return Call<Sandbox>("POST", "/v1/sandboxes" + query, ToJson(spec));
  }
  Task<Sandbox> GetSandbox(const std::string& id) { return Call<Sandbox>("GET", PathOf(id)); }
  Task<Result> Exec(const std::string& id, JobSpec spec);
  Task<Sandbox> Pause(const std::string& id) {
    return Call<Sandbox>("POST", PathOf(id) + "/pause");
  }
  Task<Sandbox> Resume(const std::string& id, const std::string& query = {}) {
    return Call<Sandbox>("POST", PathOf(id) + "/resume" + query);
  }
  Task<Sandbox> Update(const std::string& id, const SandboxUpdate& update) {
    return Call<Sandbox>("PATCH", PathOf(id), ToJson(update));
  }
  Task<Snapshot> TakeSnapshot(const std::string& id) {
    return Call<Snapshot>("POST", PathOf(id) + "/snapshots");
  }
  Task<Sandbox> RollBack(const std::string& id, const std::string& snapshot_id);
  Task<Sandbox> Fork(std::string id);
  Task<Sandbox> Delete(const std::string& id) { return Call<Sandbox>("DELETE", PathOf(id)); }

 private:
  static std::string PathOf(const std::string& id) { return "/v1/sandboxes/" + id; }
  Task<std::string> Fetch(std::string method, std::string path, std::string body);

  const std::string tenant_;
  const std::string key_;
  const std::vector<std::string> apis_;
  std::multimap<std::string, Job> published_;
  Nats nats_{"nats://user", "_INBOX"};
  Nats::Subscription results_;
};

}  // namespace bulkhead::simulation
