#include "bench/queue_front.h"

#include <list>

#include "base/async/combinators.h"
#include "bench/instant_worker.h"
#include "schemas/batch.pb.h"
#include "tests/support/running_stack.h"

namespace bulkhead {

Task<> QueueFront::WarmUp() {
  co_await Retry([this] { return http_.Fetch({"GET", "/healthz"}); }, 30s);
  co_await SubmitOneByOne(200, 16);
  co_await Drain();
}

Task<> QueueFront::SubmitOneByOne(int jobs, size_t clients) {
  const std::string spec = ToJson(Python("print(1+1)"));
  const size_t total = submitted_ + jobs;
  const auto client = [&]() -> Task<> {
    while (submitted_ < total) {
      ++submitted_;
      co_await Post("/v1/jobs", spec);
    }
  };
  std::vector<Task<>> all;
  std::generate_n(std::back_inserter(all), clients, std::ref(client));
  co_await All(std::move(all));
}

Task<std::string> QueueFront::SubmitBatch(int jobs, Duration& took) {
  const std::string spec = ToJson(Python("print(1+1)"));
  std::string body = R"({"jobs": [)" + spec;
  for (int i = 1; i < jobs; ++i) (body += ',') += spec;
  body += "]}";
  const Stopwatch stopwatch;
  const std::string reply = co_await Post("/v1/batches", body);
  took = stopwatch.Elapsed();
  submitted_ += jobs;
  co_return FromJson<Batch>(reply).id();
}

Task<> QueueFront::Drain() {
  if (plane_.results() != std::exchange(drained_, submitted_))
    Fail(Code::kInternal, "jobs finished without a worker");
  constexpr int kWorkers = 10;
  std::list<InstantWorker> workers;
  for (int i = 0; i < kWorkers; ++i)
    workers.emplace_back(plane_.store(), plane_.registry(), i, /*keeps_records=*/true);
  co_await plane_.AwaitResults(submitted_);
  for (InstantWorker& worker : workers) co_await worker.Leave();
}

Task<size_t> QueueFront::CountResults(std::string batch) {
  const auto reply = co_await http_.Send(Head("GET", "/v1/batches/" + batch + "/results"));
  size_t lines = 0;
  for (std::string part; !(part = co_await reply->reader.ReadBody()).empty();)
    lines += std::ranges::count(part, '\n');
  co_return lines;
}

double QueueFront::PeakMib(size_t process) const {
  return std::stod(ProcessStatus(pids_.at(process), "VmHWM")) / 1024;
}

RequestHead QueueFront::Head(std::string method, std::string target) const {
  RequestHead head{std::move(method), std::move(target)};
  head.headers.Add("Authorization", "Bearer " + key_);
  return head;
}

Task<std::string> QueueFront::Post(std::string target, const std::string& body) {
  HttpClient::Reply reply = co_await http_.Fetch(Head("POST", std::move(target)), body);
  if (reply.head.status != 202) Fail(Code::kInternal, "HTTP {}: {}", reply.head.status, reply.body);
  co_return std::move(reply.body);
}

}  // namespace bulkhead
