// What mounting, reading and changing a volume cost.
#include <cstdio>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "bench/benchmarks.h"
#include "bench/sandbox_steps.h"
#include "bench/scoreboard.h"
#include "tests/support/volume_handle.h"

namespace bulkhead {
namespace {

constexpr int kMountRounds = 21;
constexpr const char* kTimeRead = R"sh(python3 -c "
import time
file, buffer, start = open('{}', 'rb', buffering=0), bytearray(1 << 20), time.perf_counter()
while file.readinto(buffer): pass
print((time.perf_counter() - start) * 1000)")sh";

// Small files of 4 KiB, a hundred to a folder, and the rest in files of up to 128 MiB.
VolumeHandle Fill(RunningStack& stack, const std::string& name, size_t mib, int files) {
  const VolumeHandle volume(stack, name);
  const TemporaryFolder local;
  for (int i = 0; i < files; ++i) {
    MakeFolder(local / std::to_string(i / 100), 0755);
    WriteFile(local / Format("{}/{}", i / 100, i), RandomBytes(4_KiB), 0644);
  }
  for (size_t left = mib * 1_MiB - files * 4_KiB, i = 0; left > 0;
       left -= std::min(left, 128_MiB), ++i)
    WriteFile(local / Format("large{}", i), RandomBytes(std::min(left, 128_MiB)), 0644);
  const Stopwatch copying;
  const ProcessOutput copied = stack.Cli({"volume", "cp", local.path(), name + ":files"});
  if (!copied.status.ok()) Fail(Code::kInternal, "{}", copied.err);
  std::puts(
      Format("Copying {} MiB and {} files in took {:.1f} s", mib, files, Seconds(copying.Elapsed()))
          .c_str());
  sync();
  return volume;
}

JobSpec Reading(const std::string& file) {
  return Python(Format("print(len(open('{}', 'rb').read(2)))", file));
}

double TimeRead(RunningStack& stack, const JobSpec& job) {
  return TimeOf([&] { ExpectTwo(stack.Run(job)); });
}

}  // namespace

bool BenchVolumes() {
  RunningStack cold({.arguments = {"--pool", "0"}});
  const VolumeHandle small = Fill(cold, "small", 20, 200);
  const VolumeHandle large = Fill(cold, "large", 2048, 20'000);
  RunningStack warm;
  cold.Run(small.In(Bash(":")));  // Which prepares the template that has the drives.

  Samples hit, miss, with_small, with_large;
  for (int round = 0; round < kMountRounds; ++round) {
    // Another file each time, and a new version, of which the worker has nothing at hand.
    for (const VolumeHandle* volume : {&small, &large}) volume->Put("round", std::to_string(round));
    const std::string file = Format("/v/files/{}/{}", round % 2, round % 2 * 100 + round);
    warm.AwaitFullPool();
    hit.Add(TimeRead(warm, Reading("/etc/passwd")));
    miss.Add(TimeRead(cold, Reading("/etc/passwd")));
    with_small.Add(TimeRead(cold, small.In(Reading(file), /*read_only=*/true)));
    with_large.Add(TimeRead(cold, large.In(Reading(file), /*read_only=*/true)));
  }
  std::puts(Format("A job that reads one file, {} times in turns", kMountRounds).c_str());
  hit.Print("No volume, a pool hit");
  miss.Print("No volume, a pool miss");
  with_small.Print("20 MiB in 200 files");
  with_large.Print("2 GiB in 20,000 files");
  bool met = Score("Added to a miss by a volume / a miss", with_large.Median() / miss.Median() - 1,
                   AtMost(1));
  met &= Score("Added to a hit by a volume / a miss",
               (with_large.Median() - hit.Median()) / miss.Median(), AtMost(1));
  met &= Score("2 GiB volume / 20 MiB", with_large.Median() / with_small.Median(), AtMost(1.5));

  const auto sandbox = SandboxHandle::Create(cold, large.SandboxJson());
  sandbox.Sh("cp /v/files/large0 own; sync");
  for (const bool in_guest : {true, false}) {
    Samples own, volume;
    const auto time_read = [&](const char* file) {
      sandbox.Sh(in_guest ? Format("cat {} > /dev/null", file)
                          : "echo 3 | sudo tee /proc/sys/vm/drop_caches || true");
      return std::stod(sandbox.Sh(Format(kTimeRead, file)));
    };
    for (int round = 0; round < 5; ++round) {
      own.Add(time_read("own"));
      volume.Add(time_read("/v/files/large0"));
    }
    const char* const where = in_guest ? "the guest's cache" : "the host's cache";
    std::puts(Format("Reading 128 MiB from {}", where).c_str());
    own.Print("The machine's own disk");
    volume.Print("A volume");
    met &= Score(Format("Volume / disk, from {}", where), own.Median() / volume.Median(),
                 AtLeast(0.5));
  }

  sandbox.Sh(
      "head -c 1M /dev/urandom | dd of=/v/files/large0 bs=1M seek=50 conv=notrunc iflag=fullblock");
  const double saving = TimeOf([&] { sandbox.Fetch("POST", "/volumes/save"); });
  std::puts(Format("Saving 1 MiB that changed in that file took {:.0f} ms", saving).c_str());
  met &=
      Score("MiB stored for 1 MiB of a volume", large.Latest().stored_bytes() / 1_MiB, AtMost(1.1));
  return met;
}

}  // namespace bulkhead
