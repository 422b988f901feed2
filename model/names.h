// Names that users choose. Once parsed, one is safe in a NATS subject, a Redis key and a path.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

bool IsName(std::string_view text, size_t longest);
std::string CheckedName(std::string_view text, size_t longest, std::string_view what);

template <class Kind>
class Name {
 public:
  explicit Name(std::string_view text) : text_(CheckedName(text, Kind::kLongest, Kind::kWhat)) {}
  static bool IsValid(std::string_view text) { return IsName(text, Kind::kLongest); }

  const std::string& str() const { return text_; }
  auto operator<=>(const Name&) const = default;

 private:
  std::string text_;
};

struct TenantKind {
  static constexpr size_t kLongest = 64;
  static constexpr std::string_view kWhat = "tenant";
};
using Tenant = Name<TenantKind>;

struct JobIdKind {
  static constexpr size_t kLongest = 128;
  static constexpr std::string_view kWhat = "job id";
};
using JobId = Name<JobIdKind>;

struct WorkerNameKind {
  static constexpr size_t kLongest = 128;
  static constexpr std::string_view kWhat = "worker name";
};
using WorkerName = Name<WorkerNameKind>;

struct SandboxIdKind {
  static constexpr size_t kLongest = 64;
  static constexpr std::string_view kWhat = "sandbox id";
};
using SandboxId = Name<SandboxIdKind>;

struct VolumeNameKind {
  static constexpr size_t kLongest = 64;
  static constexpr std::string_view kWhat = "volume name";
};
using VolumeName = Name<VolumeNameKind>;

struct VolumeKey {
  Tenant tenant;
  VolumeName name;
};

struct SandboxKey {
  auto operator<=>(const SandboxKey&) const = default;

  Tenant tenant;
  SandboxId id;
};

// Ids are unique within a tenant.
struct JobKey {
  auto operator<=>(const JobKey&) const = default;

  Tenant tenant;
  JobId id;
};

}  // namespace bulkhead
