// Files on their way into a build's machine.
//
// Those that come from another machine wait in a spool: a file of the host, which holds the
// messages as they came and is no file system.
#pragma once

#include <functional>

#include "base/async/task.h"
#include "base/io/files.h"
#include "schemas/guest_build.pb.h"

namespace bulkhead {

// Gives the next batch, or an empty one at the end. It may block.
using EntrySource = std::function<guest::Entries()>;

EntrySource OneEntry(guest::Entry entry);
// Times do not count.
Task<std::string> DigestOf(EntrySource source);

// It blocks.
void AppendToSpool(const Fd& spool, const guest::Entries& batch);
// Zeros may follow its end.
EntrySource ReadSpool(const Path& spool);

}  // namespace bulkhead
