#include "model/entry_reader.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {

FileSelection SelectSources(const FileTree& tree, const guest::Sources& sources) {
  FileSelection selection(tree, IgnoreRules(Join(sources.excludes(), "\n")),
                          sources.keep_parents());
  for (const std::string& pattern : sources.patterns()) {
    if (!selection.Add(pattern)) throw Error(Code::kNotFound, Quote(pattern));
  }
  return selection;
}

guest::Entries EntryReader::operator()() {
  constexpr size_t kPiece = 192_KiB;
  guest::Entries batch;
  for (size_t bytes = 0; bytes < kPiece;) {
    guest::Entry entry;
    if (offset_ == size_) {
      const std::optional<SelectedFile> file = selection_.Next();
      if (!file) break;
      if (wanted_ && !wanted_(*file)) continue;
      entry = Describe(*file);
    }
    if (const size_t length = std::min<uint64_t>(kPiece, size_ - offset_); length > 0) {
      entry.set_data(tree_->Read(file_, offset_, length));
      offset_ += length;
    }
    bytes += entry.ByteSizeLong() + 64;
    *batch.add_entries() = std::move(entry);
  }
  return batch;
}

guest::Entry EntryReader::Describe(const SelectedFile& file) {
  const FileFacts& facts = file.facts;
  guest::Entry entry;
  entry.set_name(file.name);
  entry.set_alone(file.alone);
  entry.set_mode(facts.mode);
  entry.set_uid(facts.uid);
  entry.set_gid(facts.gid);
  entry.set_modified_at(facts.modified_at);
  entry.set_device(facts.device);
  entry.set_data(facts.target);
  for (const auto& [name, value] : tree_->AttributesOf(file.path)) {
    entry.add_attributes(name);
    entry.add_attributes(value);
  }
  if (facts.identity && !file.alone) {
    const std::string& first = first_names_.try_emplace(*facts.identity, file.name).first->second;
    if (first != file.name) entry.set_linked_to(first);
  }
  file_ = file.path;
  offset_ = 0;
  size_ = entry.linked_to().empty() ? facts.size : 0;
  return entry;
}

}  // namespace bulkhead
