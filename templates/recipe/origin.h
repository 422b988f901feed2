// What FROM names, if that is not an earlier stage.
#pragma once

#include "schemas/template_store.pb.h"

namespace bulkhead::recipe {

// Whether FROM, with this before a colon, names an image in the build's folder.
bool IsLocalTransport(std::string_view transport);

struct Origin {
  // `written` has its variables filled in. Throws kInvalidArgument.
  static Origin Parse(const std::string& written, const Instruction& instruction);

  bool is_local() const { return IsLocalTransport(transport); }

  // Of an image in the build's folder: "oci", "oci-archive" or "docker-archive". "docker" for one
  // that is surely in a registry, "snapshot" for a sandbox's, and empty if it may be a template.
  std::string transport;
  std::string location;
  std::string image;  // Which one, of a layout or archive that has several.
  Instruction instruction;
};

// What Docker declares ahead of every Dockerfile. Steps run on the platform that they build for.
std::map<std::string, std::string> PlatformArguments();
// Throws kInvalidArgument unless it is that one.
void CheckPlatform(const std::string& platform);

}  // namespace bulkhead::recipe
