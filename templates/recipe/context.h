// The files that a build was sent, in a tar file. They are read from there, and never unpacked.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "schemas/guest_copy.pb.h"

struct archive;

namespace bulkhead::recipe {

// Where a file of the context goes, relative to the destination; nothing if `source` does not mean
// it. A folder stands for what is in it, and its own name is empty.
std::optional<std::string> NameInCopy(const Path& path, bool is_folder, std::string_view source);

// Reads the entries that a COPY's sources match. Its calls block, and throw kInvalidArgument.
class ContextReader {
 public:
  ContextReader(const Path& tar_file, std::vector<std::string> sources);

  // About a MiB of them; none at the end, which is an error if a source has matched nothing.
  std::vector<guest::Entry> Next();
  // Reads them all. File times do not count.
  std::string Digest();
  // How many of those so far were named by a source, not found in a folder.
  size_t files_named() const { return files_named_; }

 private:
  std::optional<guest::Entry> NextEntry();
  std::string ReadPiece();
  [[noreturn]] void FailToRead() const;

  Fd file_;
  std::unique_ptr<archive, int (*)(archive*)> tar_;
  std::vector<std::string> sources_;
  std::vector<bool> matched_;
  size_t files_named_ = 0;
  uint64_t bytes_seen_ = 0;
  bool in_file_ = false;
  bool ended_ = false;
};

// Writes what the sources match in the folder, less what its .dockerignore names.
void PackContext(const Path& folder, const std::vector<std::string>& sources, const Fd& tar_file);

}  // namespace bulkhead::recipe
