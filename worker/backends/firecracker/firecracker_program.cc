#include "worker/backends/firecracker/firecracker_program.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/process.h"
#include "base/text/text.h"
#include "worker/backends/host_cpu.h"

namespace bulkhead {
namespace {

// Before it, a guest's vsock can hang after a restore.
constexpr FirecrackerVersion kOldestFirecracker{{1, 16, 1}};

std::string HowToGetFirecracker() {
  return Format(
      "download release {} or later from https://github.com/firecracker-microvm/firecracker/"
      "releases, and put its firecracker and jailer on the PATH under those names, or set "
      "firecracker.binary and firecracker.jailer",
      kOldestFirecracker.ToString());
}

std::optional<Path> Locate(std::string_view name, std::string_view key, const Path& configured) {
  if (!configured.empty() && access(configured.c_str(), X_OK) != 0)
    Fail(Code::kInvalidArgument, "{} is {}, which is no program", key, Quote(configured.native()));
  const std::optional<Path> found = configured.empty() ? FindProgram(name) : configured;
  return found ? std::optional(std::filesystem::canonical(*found)) : std::nullopt;
}

Task<FirecrackerVersion> AskVersion(Path program, std::string_view name) {
  const ProcessOutput output =
      co_await WithDeadline(60s, "asking for a version", Capture({.argv = {program, "--version"}}));
  const auto version = FirecrackerVersion::Parse(output.out);
  if (!version || !output.out.starts_with(name)) {
    Fail(Code::kInvalidArgument, "{} is not {}; {}", Quote(program.native()), name,
         HowToGetFirecracker());
  }
  co_return *version;
}

Task<FirecrackerVersion> AskSnapshotFormat(Path program) {
  const ProcessOutput output = co_await WithDeadline(
      60s, "asking for a version", Capture({.argv = {program, "--snapshot-version"}}));
  if (const auto version = FirecrackerVersion::Parse(output.out)) co_return *version;
  Fail(Code::kInvalidArgument, "{} does not name the format of its snapshots; {}",
       Quote(program.native()), HowToGetFirecracker());
}

}  // namespace

std::optional<FirecrackerVersion> FirecrackerVersion::Parse(std::string_view output) {
  const std::string_view line = Trim(Cut(output, '\n').first);
  const std::string_view word = line.substr(line.rfind(' ') + 1);
  if (!word.starts_with('v')) return std::nullopt;
  const auto parts = Split(Cut(word.substr(1), '-').first, '.');
  FirecrackerVersion version{};
  if (parts.size() != version.numbers.size()) return std::nullopt;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto number = ParseNumber<uint32_t>(parts[i]);
    if (!number) return std::nullopt;
    version.numbers[i] = *number;
  }
  return version;
}

std::string FirecrackerVersion::ToString() const {
  return Format("{}.{}.{}", numbers[0], numbers[1], numbers[2]);
}

CpuTemplate CpuTemplate::Load(const std::string& setting) {
  constexpr std::array<std::string_view, 5> kNames = {"C3", "T2", "T2A", "T2CL", "T2S"};
  if (setting.empty() || std::ranges::count(kNames, setting) > 0) return {.name = setting};
  if (!Exists(setting)) {
    Fail(Code::kInvalidArgument,
         "firecracker.cpu_template is {}, which is neither a file nor one of {}", Quote(setting),
         Join(kNames, ", "));
  }
  const auto json = nlohmann::json::parse(ReadFile(setting, 1_MiB), nullptr, false);
  if (!json.is_object())
    Fail(Code::kInvalidArgument, "the CPU template {} is not a JSON object", Quote(setting));
  return {.json = json.dump()};
}

std::string CpuTemplate::Fingerprint() const {
  if (name.empty() && json.empty()) return HostCpu("model name");
  // No template lets a snapshot move between vendors.
  return Format("{} with CPU template {}", HostCpu("vendor_id"),
                name.empty() ? Sha256Hex(json).substr(0, 16) : name);
}

Task<FirecrackerProgram> FirecrackerProgram::Find(Config::Firecracker config) {
  const auto path = Locate("firecracker", "firecracker.binary", config.binary());
  if (!path) Fail(Code::kNotFound, "Firecracker is not installed; {}", HowToGetFirecracker());
  const FirecrackerVersion version = co_await AskVersion(*path, "Firecracker");
  if (version < kOldestFirecracker) {
    Fail(Code::kInvalidArgument, "Firecracker {} at {} is too old; {}", version.ToString(),
         Quote(path->native()), HowToGetFirecracker());
  }
  const auto jailer = Locate("jailer", "firecracker.jailer", config.jailer());
  if (jailer && co_await AskVersion(*jailer, "Jailer") != version) {
    Fail(Code::kInvalidArgument, "the jailer at {} is not that of Firecracker {}; {}",
         Quote(jailer->native()), version.ToString(), HowToGetFirecracker());
  }
  co_return FirecrackerProgram{*path, jailer.value_or(""), version,
                               co_await AskSnapshotFormat(*path)};
}

}  // namespace bulkhead
