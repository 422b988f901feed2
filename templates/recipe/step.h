// Something that a build does to its machine's files, with every variable filled in.
#pragma once

#include <optional>

#include "schemas/guest_build.pb.h"
#include "schemas/template_store.pb.h"
#include "templates/recipe/words.h"

namespace bulkhead::recipe {

struct Stage;

// What a step reads.
struct Files {
  enum class Kind { kContext, kStage, kGiven, kDownload, kRepository };

  bool is_remote() const { return kind == Kind::kDownload || kind == Kind::kRepository; }

  Kind kind = Kind::kContext;
  guest::Sources sources;  // Of a remote one, the pattern is its address.
  const Stage* stage = nullptr;
  guest::Entry given;
  bool unpacks = false;  // A tar file stands for what is in it.
  bool keeps_git_folder = false;
  std::string checksum;
};

// Of a source of ADD.
Files::Kind KindOfSource(std::string_view source);

struct Mount {
  guest::Mounts::Mount place;  // The build chooses its `source`.
  std::optional<Files> files;  // What it begins with. A tmpfs has none.
  std::string cache;           // If it is one, its id.
};

struct Step {
  enum class Action { kRun, kCopy, kMakeFolders, kHandOver };

  // All that decides what the step does, but for the files that it reads.
  std::string Identity() const;
  std::vector<const Files*> AllFiles() const;

  Action action;
  Instruction instruction;
  std::vector<std::string> words;  // The command, the destination, or the folders.
  std::string user;                // Who runs it, or owns the copies.
  std::string folder;
  Variables variables;
  std::vector<Files> files;
  std::string mode;  // See ChangeMode.
  std::vector<Mount> mounts;
  bool offline = false;
};

}  // namespace bulkhead::recipe
