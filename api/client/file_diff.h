// Which files of a sandbox differ from a snapshot's.
//
// The host parses no guest file system. Each side's own agent lists its disk: the snapshot's in a
// short-lived copy without a network, as is a paused sandbox's, which therefore stays paused.
#pragma once

#include "api/client/agent_call.h"

namespace bulkhead {

// By path. A folder is listed only if it came or went.
FileChangeList CompareMarks(const guest::Marks& before, const guest::Marks& after);

Task<FileChangeList> DiffSince(SandboxClient& sandboxes, const SandboxKey& key,
                               const std::string& snapshot_id, const MemoryAccount& account);

}  // namespace bulkhead
