// Real work on each backend, with the same programs on the host's own kernel as the baseline.
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/async/loop.h"
#include "base/error.h"
#include "bench/job_samples.h"
#include "bench/scoreboard.h"
#include "model/config.h"
#include "templates/image.h"

namespace bulkhead {
namespace {

constexpr const char* kRunSteps = "tar x && python3 steps.py";

std::string Output(Command command, std::string input = {}) {
  ProcessOutput output = Loop::Run(Capture(command, std::move(input)));
  if (!output.status.ok()) Fail(Code::kInternal, "{} failed: {}", command.argv[0], output.err);
  return std::move(output.out);
}

// The quickest way to run the image that runsc documents: read by the Sentry, and written in
// memory.
std::string PlainRunscSpec(const Path& image) {
  const nlohmann::json process = {
      {"args", {"bash", "-c", kRunSteps}},
      {"cwd", "/root"},
      {"env", {"PATH=/usr/bin", "HOME=/root", "LANG=C.UTF-8", "TAR_OPTIONS=--no-same-owner"}}};
  const nlohmann::json annotations = {{"dev.gvisor.spec.rootfs.source", image},
                                      {"dev.gvisor.spec.rootfs.type", "erofs"},
                                      {"dev.gvisor.spec.rootfs.overlay", "memory"}};
  return nlohmann::json{{"ociVersion", "1.0.0"},
                        {"root", {{"path", "root"}}},
                        {"process", process},
                        {"annotations", annotations}}
      .dump();
}

struct Timesheet {
  void Add(std::string_view report) {
    const auto steps = nlohmann::json::parse(report);
    names.resize(steps.size());
    seconds.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      names[i] = steps[i][0];
      seconds[i].Add(steps[i][1]);
    }
  }

  double Ratio(size_t step, const Timesheet& baseline) const {
    return seconds[step].Median() / baseline.seconds[step].Median();
  }

  double MeanRatio(const Timesheet& baseline) const {
    double logarithms = 0;
    for (size_t step = 0; step < names.size(); ++step)
      logarithms += std::log(Ratio(step, baseline));
    return std::exp(logarithms / static_cast<double>(names.size()));
  }

  std::vector<std::string> names;
  std::vector<Samples> seconds;
};

}  // namespace

bool BenchWork() {
  const Path cache = LoadConfig({}).storage().cache_dir();
  const Path image = FindBaseImage(cache).value().root();
  const std::string input =
      Output({.argv = {"tar", "c", "-C", cache, "wheels", "-C", BENCH_WORK, "steps.py"}});
  const TemporaryFolder scratch;
  Output({.argv = {FindProgram("fsck.erofs").value(), "-d0",
                   "--extract=" + (scratch / "root").native(), image}});
  WriteFile(scratch / "config.json", PlainRunscSpec(image));

  RunningStack gvisor(On("gvisor"));
  RunningStack microvm(On("microvm"));
  const auto in = [&](RunningStack& stack) {
    JobSpec job = Bash(kRunSteps);
    job.set_stdin_base64(input);
    job.set_timeout_ms(900'000);
    stack.AwaitFullPool();
    const Result result = stack.Run(job);
    if (result.exit_code() != 0) Fail(Code::kInternal, "the steps failed: {}", ToJson(result));
    return result.stdout();
  };
  const auto on_host = [&] {
    const TemporaryFolder folder;
    return Output({.argv = {"bwrap", "--unshare-all", "--ro-bind", scratch / "root", "/", "--proc",
                            "/proc", "--dev", "/dev", "--bind", folder.path(), "/tmp", "--chdir",
                            "/tmp", "bash", "-c", kRunSteps},
                   .environment = {{"PATH", "/usr/bin"}, {"HOME", "/tmp"}, {"LANG", "C.UTF-8"}}},
                  input);
  };
  const auto under_runsc = [&] {
    std::vector<std::string> words = RunscCommand();
    words.insert(words.end(),
                 {"--root", scratch / "state", "run", "--bundle", scratch.path(), "work"});
    return Output({.argv = words}, input);
  };

  Timesheet host, plain, ours, emulated;
  for (int round = 0; round < 5; ++round) {
    host.Add(on_host());
    plain.Add(under_runsc());
    ours.Add(in(gvisor));
  }
  emulated.Add(in(microvm));

  std::puts(Format("An agent's steps, against the host: medians of 5 rounds, and one on a microVM "
                   "with {}; {}",
                   microvm.Pool().workers(0).accelerator(), RunscVersion())
                .c_str());
  std::puts(
      Format("  {:<26}{:>10}{:>10}{:>13}{:>10}", "", "Host, ms", "gVisor", "Plain runsc", "MicroVM")
          .c_str());
  for (size_t step = 0; step < host.names.size(); ++step) {
    std::puts(Format("  {:<26}{:10.0f}{:10.2f}{:13.2f}{:10.2f}", host.names[step],
                     host.seconds[step].Median() * 1000, ours.Ratio(step, host),
                     plain.Ratio(step, host), emulated.Ratio(step, host))
                  .c_str());
  }
  std::puts(Format("  {:<36}{:10.2f}{:13.2f}{:10.2f}", "Geometric mean", ours.MeanRatio(host),
                   plain.MeanRatio(host), emulated.MeanRatio(host))
                .c_str());
  const bool near_host = Score("Work on gVisor / the host", ours.MeanRatio(host), AtMost(2));
  return Score("Work on gVisor / plain runsc", ours.MeanRatio(plain), AtMost(1.1)) && near_host;
}

}  // namespace bulkhead
