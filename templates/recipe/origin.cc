#include "templates/recipe/origin.h"

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::recipe {
namespace {

constexpr std::string_view kPlatform = "linux/amd64";

// Beside a digest, a tag is only a comment: Docker ignores it, and skopeo refuses it.
std::string WithoutIdleTag(const std::string& image) {
  const auto [name, digest] = Cut(image, '@');
  const size_t tag = name.find(':', name.rfind('/') + 1);
  if (tag == name.npos || digest.find(':') == digest.npos) return image;
  return Format("{}@{}", name.substr(0, tag), digest);
}

}  // namespace

bool IsLocalTransport(std::string_view transport) {
  return transport == "oci" || transport == "oci-archive" || transport == "docker-archive";
}

Origin Origin::Parse(const std::string& written, const Instruction& instruction) {
  Origin origin{.location = written, .instruction = instruction};
  const auto [transport, rest] = Cut(written, ':');
  if (written.starts_with("docker://") || written.starts_with("snapshot://")) {
    origin.transport = transport;
    origin.location = rest.substr(2);
  } else if (IsLocalTransport(transport)) {
    origin.transport = transport;
    origin.location = Cut(rest, ':').first;
    origin.image = Cut(rest, ':').second;
  }
  if (!origin.is_local()) origin.location = WithoutIdleTag(origin.location);
  if (origin.location.empty())
    Fail(Code::kInvalidArgument, "it names nothing; only an ARG before the first FROM counts here");
  return origin;
}

std::map<std::string, std::string> PlatformArguments() {
  const auto [system, architecture] = Cut(kPlatform, '/');
  std::map<std::string, std::string> arguments;
  for (const std::string side : {"BUILD", "TARGET"}) {
    arguments[side + "PLATFORM"] = kPlatform;
    arguments[side + "OS"] = system;
    arguments[side + "OSVERSION"] = "";
    arguments[side + "ARCH"] = architecture;
    arguments[side + "VARIANT"] = "";
  }
  return arguments;
}

void CheckPlatform(const std::string& platform) {
  const std::string name = ReplaceAll(ToLower(platform), "x86_64", "amd64");
  if (name != kPlatform && name != "amd64" && name != "linux" && name != "linux/amd64/v1")
    Fail(Code::kInvalidArgument, "templates are for {}, not {}", kPlatform, Quote(platform));
}

}  // namespace bulkhead::recipe
