// The three files in which a Sentry saves its guest, and how they become a snapshot. See
// CheckpointSizes in schemas/sandbox_store.proto. The host reads them only as pages.
#pragma once

#include "snapshots/content_store.h"

namespace bulkhead {

struct Checkpoint {
  // Empty, and gone once they are closed.
  static Checkpoint Nameless(const Path& folder);
  static Checkpoint Open(const Path& folder, int flags);
  static Task<Checkpoint> Load(const OpenSnapshot& snapshot, const Path& scratch);

  // In the Sentry's order. Each is opened anew, since a Sentry moves its position, and one that
  // restores must not write.
  std::vector<Fd> Reopen(int flags) const;
  uint64_t size() const;
  // Replaces `content`, and shares what it can with it.
  Task<> Store(ChunkWriter& writer, SnapshotContent& content, const Path& scratch) const;

  SharedFd state;
  SharedFd index;
  SharedFd pages;
};

}  // namespace bulkhead
