#include "worker/builds/entries.h"

#include <fcntl.h>

#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/messages.h"
#include "base/sha256.h"

namespace bulkhead {
namespace {

std::string WithLength(const Message& message) {
  std::string bytes;
  AppendLittleEndian(bytes, static_cast<uint32_t>(message.ByteSizeLong()));
  message.AppendToString(&bytes);
  return bytes;
}

}  // namespace

EntrySource OneEntry(guest::Entry entry) {
  guest::Entries batch;
  *batch.add_entries() = std::move(entry);
  return [batch]() mutable { return std::exchange(batch, {}); };
}

Task<std::string> DigestOf(EntrySource source) {
  return Offload([source = std::move(source)] {
    Sha256 hash;
    for (guest::Entries batch; !(batch = source()).entries().empty();) {
      for (guest::Entry& entry : *batch.mutable_entries()) {
        entry.clear_modified_at();
        hash.Add(WithLength(entry));
      }
    }
    return hash.Finish();
  });
}

void AppendToSpool(const Fd& spool, const guest::Entries& batch) {
  if (!batch.entries().empty()) WriteAll(spool.get(), WithLength(batch));
}

EntrySource ReadSpool(const Path& spool) {
  return [file = Share(OpenFile(spool, O_RDONLY)), offset = uint64_t{0}]() mutable {
    uint32_t length = 0;
    ReadAt(file->get(), offset, sizeof length)
        .copy(reinterpret_cast<char*>(&length), sizeof length);
    const uint64_t start = std::exchange(offset, offset + sizeof length + length) + sizeof length;
    return FromBinary<guest::Entries>(ReadAt(file->get(), start, length));
  };
}

}  // namespace bulkhead
