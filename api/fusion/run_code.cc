#include "api/fusion/run_code.h"

#include <cmath>
#include <csignal>

#include "base/async/combinators.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "model/job_state.h"

namespace bulkhead::fusion {
namespace {

constexpr double kUsualSeconds = 10;

uint32_t MillisecondsOf(std::string_view field, double seconds) {
  if (!(seconds > 0 && seconds * 1000 < UINT32_MAX))
    Fail(Code::kInvalidArgument, "\"{}\" must be a number of seconds above 0", field);
  return static_cast<uint32_t>(std::ceil(seconds * 1000));
}

std::string Normal(const std::string& path) { return Path(path).lexically_normal(); }

// That matches this path alone.
std::string AsPattern(std::string path) {
  for (const char* special : {"\\", "*", "?", "["})
    path = ReplaceAll(path, special, Format("\\{}", special));
  return path;
}

JsonValue CommandResult(bool timed_out, double milliseconds, int code, const std::string& out,
                        const std::string& err) {
  return {{"status", timed_out ? "TimeLimitExceeded" : "Finished"},
          {"execution_time", milliseconds / 1000},
          {"return_code", timed_out ? JsonValue() : JsonValue(code)},
          {"stdout", out},
          {"stderr", err}};
}

// These clients send no header of their own, but turn a URL's user and password into one.
std::string KeyInUrl(const HttpRequest& request) {
  const auto [scheme, rest] = Cut(request.head.headers.Get("Authorization").value_or(""), ' ');
  if (scheme.empty())
    Fail(Code::kUnauthenticated, "put an API key in the URL: http://bulkhead:KEY@HOST/run_code");
  if (!EqualsIgnoringCase(scheme, "Basic")) return std::string(BearerKey(request));
  const std::string credentials = FromBase64(rest).value_or("");
  const auto [user, password] = Cut(credentials, ':');
  return std::string(password.empty() ? user : password);
}

// Nobody else knows of the job, so it ends when its client goes.
Task<JobRecord> AwaitOrCancel(Call& call, StoredJob job) {
  const JobKey key{call.caller.tenant, JobId(job->job().id())};
  const std::shared_ptr<JobWatch> watch = call.system.jobs.Watch(key, std::move(job));
  co_await Race(watch->AwaitEnd(), Failure(call.http.AwaitHangUp()));
  if (IsFinished(watch->record())) co_return watch->record();
  co_await call.system.jobs.Cancel(key);
  Fail(Code::kUnavailable, "the client has gone");
}

Task<HttpResponse> RunCode(Call& call) {
  std::string body = co_await call.http.ReadBody(kMaxRequestBytes);
  const size_t size = body.size();
  auto [request, spec] = co_await OffloadIfLarge(size, [body = std::move(body)] {
    auto parsed = FromJson<RunCodeRequest>(body, UnknownFields::kKeep);
    RunCodeRequest rest;
    *rest.mutable_fetch_files() = parsed.fetch_files();
    return std::pair(std::move(rest), ToSpec(parsed));
  });
  spec.set_template_(call.Text("template").value_or(""));
  const StoredJob job = co_await call.system.jobs.Submit(call.caller, std::move(spec));
  call.http.ReleaseBody();
  const JobRecord record = co_await AwaitOrCancel(call, job);

  // As JSON a byte of output may take six, and the two streams have 8 MiB at most.
  Reservation memory(call.http.memory());
  co_await memory.Grow(4 * record.result_bytes() +
                       6 * std::min<uint64_t>(record.result_bytes(), 8_MiB));
  Job finished = co_await call.system.store.jobs.LoadJob(record);
  co_return HttpResponse::Json(
      200, co_await OffloadIfLarge(record.result_bytes(), [request, done = std::move(finished)] {
        return WriteJson(ToResponse(request, done.result()));
      }));
}

}  // namespace

JobSpec ToSpec(const RunCodeRequest& request) {
  JobSpec spec;
  const std::string language = ToLower(request.language());
  spec.set_language(language == "nodejs" ? "javascript" : language);
  const bool lacks_tag =
      spec.language() == "php" && request.code().find("<?php") == std::string::npos;
  spec.set_code(lacks_tag ? "<?php\n" + request.code() : request.code());
  spec.set_stdin(request.stdin());
  spec.set_compile_timeout_ms(MillisecondsOf("compile_timeout", request.has_compile_timeout()
                                                                    ? request.compile_timeout()
                                                                    : kUsualSeconds));
  spec.set_timeout_ms(MillisecondsOf(
      "run_timeout", request.has_run_timeout() ? request.run_timeout() : kUsualSeconds));
  spec.set_memory_limit_mib(std::max(request.memory_limit_mb(), 0));
  for (const auto& [path, contents] : request.files()) {
    if (contents.has_null_value()) continue;
    std::optional<std::string> bytes = FromBase64(contents.string_value());
    if (!bytes || !contents.has_string_value())
      Fail(Code::kInvalidArgument, "the file {} is not in base64", Quote(path));
    File& file = *spec.add_files();
    file.set_path(Normal(path));
    file.set_base64(std::move(*bytes));
  }
  for (const std::string& path : request.fetch_files()) spec.add_collect(AsPattern(Normal(path)));
  return spec;
}

JsonValue ToResponse(const RunCodeRequest& request, const Result& result) {
  const Result::Outcome outcome = result.outcome();
  const bool broke = WasAborted(result);
  const bool succeeded = outcome == Result::EXITED && result.exit_code() == 0;
  JsonValue response = {{"status", broke       ? "SandboxError"
                                   : succeeded ? "Success"
                                               : "Failed"},
                        {"message", broke ? result.error() : ""},
                        {"compile_result", nullptr},
                        {"run_result", nullptr},
                        {"executor_pod_name", nullptr},
                        {"files", JsonValue::object()}};
  const Compilation& compile = result.compile();
  if (result.has_compile()) {
    response["compile_result"] = CommandResult(compile.timed_out(), compile.time_ms(),
                                               compile.exit_code(), "", compile.stderr());
  }
  if (!broke && outcome != Result::COMPILE_ERROR) {
    const int signal = outcome == Result::OUT_OF_MEMORY ? SIGKILL : result.signal();
    response["run_result"] =
        CommandResult(outcome == Result::TIMED_OUT, result.timings().run_ms() - compile.time_ms(),
                      signal != 0 ? -signal : result.exit_code(), result.stdout(), result.stderr());
  }
  for (const std::string& path : request.fetch_files()) {
    const auto file = std::ranges::find(result.files(), Normal(path), &File::path);
    if (file != result.files().end()) response["files"][path] = ToBase64(file->base64());
  }
  return response;
}

void AddRoutes(NativeRoutes& routes) { routes.Add("POST", "/run_code", RunCode, KeyInUrl); }

}  // namespace bulkhead::fusion
