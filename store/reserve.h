// Room that is kept for finishing what was begun. While less is left, new work is refused, so that
// results, pauses, deletions and leases can still be written.
#pragma once

#include "base/io/files.h"
#include "schemas/config.pb.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

class Reserve {
 public:
  Reserve(JetStream& jetstream, const Config& config) : jetstream_(jetstream), config_(config) {}

  // What is short of room, or nothing. It knows JetStream's disk only if that is in the data
  // folder, and otherwise its limit, as last measured.
  std::string ShortageForRecords() const;
  // These throw kExhausted. Blobs need records too.
  void RequireForRecords() const;
  void RequireForBlobs() const;

  // Until it is cancelled.
  Task<> KeepMeasuring();

 private:
  std::string Shortage(std::string_view place, uint64_t free, uint64_t capacity) const;
  std::string ShortageIn(const Path& folder) const;

  JetStream& jetstream_;
  const Config& config_;
  AccountStorage use_;
};

// For large writes, which may use the reserve but for its end: JetStream may be on the same disk.
// Throws kExhausted. It blocks.
void RequireDiskSpace(const Path& folder, uint64_t bytes);

}  // namespace bulkhead
