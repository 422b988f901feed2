// What a recipe comes to, once its variables are filled in. All of this is pure.
#pragma once

#include <optional>

#include "schemas/template_store.pb.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {

// Whether FROM, with this before a colon, names an image in the build's folder.
bool IsLocalTransport(std::string_view transport);
bool IsStep(const Instruction& instruction);

// What FROM names.
struct Origin {
  bool is_local() const { return IsLocalTransport(transport); }

  // Of an image in the build's folder: "oci", "oci-archive" or "docker-archive". "docker" for one
  // that is surely in a registry, and empty if the name may be a template's.
  std::string transport;
  std::string location;
  std::string image;  // Which one, of a layout or archive that has several.
  Instruction instruction;
};

// Something that changes the disk: a RUN, a COPY or a WORKDIR.
struct Step {
  // All that decides what the step does, but for the files that it copies.
  std::string Identity() const;

  Instruction instruction;
  std::vector<std::string> words;  // The command; or the sources, and then the destination.
  std::string user;                // Who runs it, or owns the copies.
  std::string folder;
  Variables variables;
  std::optional<uint32_t> mode;
};

struct Plan {
  std::vector<Step> steps;
  TemplateSettings settings;
};

// These throw kInvalidArgument, naming the line.
Origin FindOrigin(const Recipe& recipe);
Plan MakePlan(const Recipe& recipe, const TemplateSettings& inherited);

}  // namespace bulkhead::recipe
