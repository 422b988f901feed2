// Finds Firecracker and its jailer, and judges their versions.
#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>

#include "base/async/task.h"
#include "base/io/files.h"
#include "schemas/config.pb.h"

namespace bulkhead {

struct FirecrackerVersion {
  // From what --version prints: "Firecracker v1.16.1", "Jailer v1.17.0-dev". Or from
  // what --snapshot-version does: "v10.0.0".
  static std::optional<FirecrackerVersion> Parse(std::string_view output);
  std::string ToString() const;
  auto operator<=>(const FirecrackerVersion&) const = default;

  std::array<uint32_t, 3> numbers;
};

// Which CPU the guests see.
struct CpuTemplate {
  // `setting` is empty for the host's, the name of one of Firecracker's, or a JSON file's path.
  static CpuTemplate Load(const std::string& setting);
  // What the hosts that can share a snapshot have in common.
  std::string Fingerprint() const;

  std::string name;
  std::string json;
};

struct FirecrackerProgram {
  // Throws, saying how to get the release: kNotFound if there is none on the PATH and the config
  // names none, and kInvalidArgument if it is there but will not do.
  static Task<FirecrackerProgram> Find(Config::Firecracker config);

  Path path;
  Path jailer;  // Empty if there is none.
  FirecrackerVersion version;
  FirecrackerVersion snapshot_format;
};

}  // namespace bulkhead
