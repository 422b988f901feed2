// Turns the sources of a COPY into the entries that a guest is sent.
#pragma once

#include <functional>
#include <memory>

#include "base/io/file_selection.h"
#include "schemas/guest_build.pb.h"

namespace bulkhead {

// Throws kNotFound, with only the quoted source, if one names nothing.
FileSelection SelectSources(const FileTree& tree, const guest::Sources& sources);

// Its calls block if the tree's do.
class EntryReader {
 public:
  using Filter = std::function<bool(const SelectedFile&)>;

  EntryReader(std::shared_ptr<const FileTree> tree, const guest::Sources& sources,
              Filter wanted = {})
      : tree_(std::move(tree)),
        selection_(SelectSources(*tree_, sources)),
        wanted_(std::move(wanted)) {}

  // The next few hundred KiB of them. None at the end.
  guest::Entries operator()();

 private:
  guest::Entry Describe(const SelectedFile& file);

  std::shared_ptr<const FileTree> tree_;
  FileSelection selection_;
  Filter wanted_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
  // Of the file that is being read.
  Path file_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

}  // namespace bulkhead
